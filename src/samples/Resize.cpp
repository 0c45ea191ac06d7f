#include "samples/Resize.h"

#include "tensor/kernels/Vectorized.h"

#include <numbers>
#include <numeric>

namespace lathe::samples {
namespace {

/// Bits of a weight's fraction. With the 8 of a pixel, sums stay within an int32.
constexpr int kFraction = 22;
constexpr int32_t kHalf = 1 << (kFraction - 1);

/// The weights of the pixels from `first` on.
struct Taps {
  int64_t first;
  SmallVector<int32_t, 8> weights;
};

std::vector<Taps> triangleTaps(int64_t from, int64_t to) {
  double scale = static_cast<double>(from) / to, reach = std::max(scale, 1.0);
  std::vector<Taps> all;
  for (int64_t at = 0; at < to; ++at) {
    double centre = (at + 0.5) * scale, sum = 0;
    int64_t first = std::max<int64_t>(0, std::floor(centre - reach + 0.5)),
            end = std::min<int64_t>(from, std::floor(centre + reach + 0.5));
    auto weight = [&](int64_t x) { return std::max(0.0, 1 - std::abs(x - centre + 0.5) / reach); };
    for (int64_t x = first; x < end; ++x)
      sum += weight(x);
    Taps &taps = all.emplace_back(Taps{first});
    for (int64_t x = first; x < end; ++x)
      taps.weights.push_back(std::lround(weight(x) / sum * (1 << kFraction)));
  }
  return all;
}

uint8_t toPixel(int32_t sum) { return std::min(sum >> kFraction, 255); }

template <int Channels> void resizeRow(const uint8_t *row, ArrayRef<Taps> all, uint8_t *out) {
  for (const Taps &taps : all) {
    int32_t sums[Channels] = {};
    const uint8_t *next = row + taps.first * Channels;
    for (int32_t weight : taps.weights)
      for (int32_t &sum : sums)
        sum += *next++ * weight;
    for (int32_t sum : sums)
      *out++ = toPixel(sum + kHalf);
  }
}

void mixRows(const uint8_t *image, const Taps &taps, MutableArrayRef<int32_t> sums, uint8_t *out) {
  vectorized([=, &taps, sum = sums.data(), length = sums.size()] {
    std::fill_n(sum, length, kHalf);
    const uint8_t *row = image + taps.first * length;
    for (int32_t weight : taps.weights) {
      for (size_t i = 0; i < length; ++i)
        sum[i] += row[i] * weight;
      row += length;
    }
    std::transform(sum, sum + length, out, toPixel);
  });
}

/// The modified Bessel function of order 0, by its series. libc++ has none.
double bessel(double x) {
  double sum = 1, term = 1;
  for (int k = 1; term > 1e-12; ++k)
    sum += term *= x * x / (4 * k * k);
  return sum;
}

} // namespace

Tensor resizeAxis(const Tensor &image, int64_t axis, int64_t size) {
  if (image.dim(axis) == size)
    return image;
  std::vector<Taps> all = triangleTaps(image.dim(axis), size);
  Ints shape(image.shape());
  shape[axis] = size;
  Tensor resized = Tensor::empty(DType::U8, shape);
  const uint8_t *from = image.values<uint8_t>().data();
  uint8_t *to = resized.values<uint8_t>().data();
  int64_t channels = shape[2], length = shape[1] * channels;
  std::vector<int32_t> sums(length);
  for (int64_t row = 0; row < shape[0]; ++row, to += length) {
    if (axis == 0)
      mixRows(from, all[row], sums, to);
    else
      (channels == 1 ? resizeRow<1> : resizeRow<3>)(from + row * image.dim(1) * channels, all, to);
  }
  return resized;
}

Tensor resample(const Tensor &frames, int64_t from, int64_t to) {
  constexpr int64_t kLobes = 10;
  constexpr double kKaiserBeta = 5;
  int64_t common = std::gcd(from, to), up = to / common, down = from / common,
          lobe = std::max(up, down), half = kLobes * lobe;
  // It is symmetric, so this is its half from the middle on.
  std::vector<double> filter(half + 1, bessel(kKaiserBeta));
  double sum = filter[0];
  for (int64_t at = 1; at <= half; ++at) {
    double angle = std::numbers::pi * at / lobe, place = static_cast<double>(at) / half;
    filter[at] = std::sin(angle) / angle * bessel(kKaiserBeta * std::sqrt(1 - place * place));
    sum += 2 * filter[at];
  }

  int64_t count = frames.dim(0), channels = frames.dim(1);
  Tensor result = Tensor::empty(DType::F32, {(count * up + down - 1) / down, channels});
  ArrayRef<float> values = frames.values<float>();
  for (auto [index, value] : llvm::enumerate(result.values<float>())) {
    int64_t centre = index / channels * down, channel = index % channels;
    int64_t first = (std::max<int64_t>(0, centre - half) + up - 1) / up,
            end = std::min(count, (centre + half) / up + 1);
    double total = 0;
    for (int64_t at = first; at < end; ++at)
      total += values[at * channels + channel] * filter[std::abs(centre - at * up)];
    value = static_cast<float>(total * up / sum);
  }
  return result;
}

} // namespace lathe::samples
