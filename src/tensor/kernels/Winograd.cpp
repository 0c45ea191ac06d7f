#include "tensor/kernels/Winograd.h"

#include "tensor/kernels/Loops.h"
#include "tensor/kernels/MatrixProduct.h"

namespace lathe {
namespace {

/// A tile reads 6x6 pixels and gives 4x4.
constexpr int64_t kIn = 6, kOut = 4, kTaps = 3, kPoints = kIn * kIn;
constexpr int64_t kLanes = 8, kColumns = TunedKernels::kTileColumns;
using Lanes [[gnu::vector_size(32), gnu::aligned(4)]] = float;

[[gnu::always_inline]] inline Lanes &lanesAt(float *place) {
  return *reinterpret_cast<Lanes *>(place);
}

// The three transforms along one axis, for the points 0, 1, -1, 2, -2 and infinity. `x` and `y`
// give the operands and results by number.

[[gnu::always_inline]] inline void spreadTaps(auto x, auto y) {
  Lanes first = x(0), middle = x(1), last = x(2);
  Lanes ends = (first + last) * (-1.0F / 6), far = first * (1.0F / 24) + last * (1.0F / 6);
  y(0) = first * 0.25F, y(5) = last;
  y(1) = ends - middle * (1.0F / 6), y(2) = ends + middle * (1.0F / 6);
  y(3) = far + middle * (1.0F / 12), y(4) = far - middle * (1.0F / 12);
}

[[gnu::always_inline]] inline void spreadPixels(auto x, auto y) {
  Lanes a = x(0), b = x(1), c = x(2), d = x(3), e = x(4), f = x(5);
  Lanes even = e - 4 * c, odd = d - 4 * b, farEven = e - c, farOdd = d - b;
  y(0) = 4 * (a - c) + farEven, y(5) = f - d - 4 * farOdd;
  y(1) = even + odd, y(2) = even - odd;
  y(3) = farEven + 2 * farOdd, y(4) = farEven - 2 * farOdd;
}

[[gnu::always_inline]] inline void gatherPixels(auto x, auto y) {
  Lanes sum = x(1) + x(2), gap = x(1) - x(2), farSum = x(3) + x(4), farGap = x(3) - x(4);
  Lanes first = x(0) + sum + farSum, last = gap + 8 * farGap + x(5);
  y(0) = first, y(1) = gap + 2 * farGap, y(2) = sum + 4 * farSum, y(3) = last;
}

/// Applies `along` to both axes of a square of `From` by `From` rows of `length`, which gives one
/// of `To` by `To`. `x` and `y` give the rows by number.
template <int64_t From, int64_t To>
void transform(int64_t length, auto along, auto x, auto y, const float *bias = nullptr) {
  vectorized([=] {
    for (int64_t at = 0; at < length; at += kLanes) {
      Lanes half[To][From];
#pragma unroll
      for (int64_t j = 0; j < From; ++j)
        along([&](int64_t i) -> Lanes & { return lanesAt(x(i * From + j) + at); },
              [&](int64_t i) -> Lanes & { return half[i][j]; });
#pragma unroll
      for (int64_t i = 0; i < To; ++i) {
        // Each result takes this one once.
        if (bias)
          half[i][1] += *reinterpret_cast<const Lanes *>(bias + at);
        along([&](int64_t j) -> Lanes & { return half[i][j]; },
              [&](int64_t j) -> Lanes & { return lanesAt(y(i * To + j) + at); });
      }
    }
  });
}

/// The pixels of a square at `top` and `left` of an image, with `outside` for those that it lacks.
template <int64_t Side>
std::array<float *, Side * Side> squareOf(float *image, IntsRef shape, int64_t batch, int64_t top,
                                          int64_t left, float *outside) {
  std::array<float *, Side * Side> pixels;
  float **next = pixels.data();
  for (int64_t y = top; y < top + Side; ++y)
    for (int64_t x = left; x < left + Side; ++x)
      *next++ = y >= 0 && y < shape[1] && x >= 0 && x < shape[2]
                    ? image + ((batch * shape[1] + y) * shape[2] + x) * shape[3]
                    : outside;
  return pixels;
}

} // namespace

bool fitsWinograd(IntsRef filter, IntsRef result) {
  constexpr int64_t kLeastSide = 12, kMostWeights = 256 * 256;
  auto isLong = [](int64_t size) { return size < 0 || size >= kLeastSide; };
  auto isWide = [](int64_t size) { return size >= kColumns && size % kLanes == 0; };
  return filter.size() == 4 && filter[1] == kTaps && filter[2] == kTaps && isWide(filter[0]) &&
         isWide(filter[3]) && filter[0] * filter[3] <= kMostWeights && isLong(result[1]) &&
         isLong(result[2]);
}

bool suitsWinograd(const Tensor &panels) {
  ArrayRef<float> all = panels.values<float>();
  for (int64_t size = panels.dim(2) * kColumns; !all.empty(); all = all.drop_front(size)) {
    std::array<float, kColumns> lows = {}, highs = {};
    for (int64_t at = 0; at < size; at += kColumns)
      for (int64_t i = 0; i < kColumns; ++i)
        lows[i] = std::min(lows[i], all[at + i]), highs[i] = std::max(highs[i], all[at + i]);
    if (!llvm::equal(lows, highs, [](float low, float high) { return (low < 0) == (high > 0); }))
      return false;
  }
  return true;
}

Tensor winogradFilter(const Tensor &panels) {
  int64_t count = panels.dim(1), depth = panels.dim(2) / kTaps / kTaps, length = depth * kColumns;
  Tensor filter = Tensor::empty(DType::F32, {kPoints, count, depth, kColumns});
  for (int64_t panel = 0; panel < count; ++panel)
    transform<kTaps, kIn>(
        length, [](auto x, auto y) __attribute__((always_inline)) { spreadTaps(x, y); },
        [=, first = &panels.values<float>()[panel * kTaps * kTaps * length]](int64_t tap) {
          return first + tap * length;
        },
        [=, first = &filter.values<float>()[panel * length]](int64_t point) {
          return first + point * count * length;
        });
  return filter;
}

void convolveByWinograd(const Tensor &out, const Tensor &image, const Tensor &filter,
                        const Tensor &bias, IntsRef low) {
  constexpr int64_t kBlock = 4 * TunedKernels::kTileRows;
  int64_t inputs = image.dim(3), outputs = out.dim(3);
  int64_t down = llvm::divideCeilSigned(out.dim(1), kOut);
  int64_t across = llvm::divideCeilSigned(out.dim(2), kOut), tiles = out.dim(0) * down * across;
  // Rows that lay a power of two apart would drive each other out of the cache.
  int64_t inPitch = kBlock * inputs + kColumns, outPitch = kBlock * outputs + kColumns;
  std::vector<int64_t> rows = offsetsOf(kBlock, inputs);
  TunedKernels::Run run{0, inputs};
  float *source = image.values<float>().data(), *result = out.values<float>().data();
  const float *panels = filter.values<float>().data(), *start = bias.values<float>().data();
  int64_t matrixSize = filter.size() / kPoints;
  auto convolveBlocks = [&](int64_t begin, int64_t end) {
    Tensor room = Tensor::empty(DType::F32, kPoints * (inPitch + outPitch));
    float *spread = room.values<float>().data(), *products = spread + kPoints * inPitch;
    std::vector<float> zeros(std::max(inputs, outputs)), ignored(outputs);
    for (int64_t first = begin * kBlock; first < std::min(tiles, end * kBlock); first += kBlock) {
      int64_t count = std::min(kBlock, tiles - first);
      for (int64_t i = 0, tile = first; i < count; ++i, ++tile) {
        auto pixels = squareOf<kIn>(source, image.shape(), tile / across / down,
                                    tile / across % down * kOut - low[0],
                                    tile % across * kOut - low[1], zeros.data());
        transform<kIn, kIn>(
            inputs, [](auto x, auto y) __attribute__((always_inline)) { spreadPixels(x, y); },
            [&](int64_t pixel) { return pixels[pixel]; },
            [=](int64_t point) { return spread + point * inPitch + i * inputs; });
      }
      for (int64_t point = 0; point < kPoints; ++point)
        tunedKernels().multiplyPanels(
            {products + point * outPitch, count, outputs, outputs}, {zeros.data(), 1, outputs, 0},
            {spread + point * inPitch, rows.data(), &run, 1}, panels + point * matrixSize, inputs);
      for (int64_t i = 0, tile = first; i < count; ++i, ++tile) {
        auto pixels =
            squareOf<kOut>(result, out.shape(), tile / across / down, tile / across % down * kOut,
                           tile % across * kOut, ignored.data());
        transform<kIn, kOut>(
            outputs, [](auto x, auto y) __attribute__((always_inline)) { gatherPixels(x, y); },
            [=](int64_t point) { return products + point * outPitch + i * outputs; },
            [&](int64_t pixel) { return pixels[pixel]; }, start);
      }
    }
  };
  parallelRanges(llvm::divideCeilSigned(tiles, kBlock), filter.size(), convolveBlocks);
}

} // namespace lathe
