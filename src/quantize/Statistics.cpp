#include "quantize/Statistics.h"

#include "tensor/MatrixProduct.h"

namespace lathe::quant {
namespace {

/// A bin is a sign, one of 64 exponents from 2^-32 on, and the first five bits of the fraction.
constexpr int kDroppedBits = 18, kBinsPerSign = 64 << 5, kFirstBin = (127 - 32) << 5;

int binOf(float x) {
  int bin = static_cast<int>(std::bit_cast<uint32_t>(std::abs(x)) >> kDroppedBits) - kFirstBin;
  return std::clamp(bin, 0, kBinsPerSign - 1) + (x < 0 ? kBinsPerSign : 0);
}

float middleOf(int bin) {
  uint32_t edge = static_cast<uint32_t>(bin % kBinsPerSign + kFirstBin) << kDroppedBits;
  float size = std::bit_cast<float>(edge | 1U << (kDroppedBits - 1));
  return bin < kBinsPerSign ? size : -size;
}

} // namespace

void Statistics::add(ArrayRef<float> values, int64_t channels) {
  if (values.empty())
    return;
  isRagged |= runs > 0 && channels != sums.size();
  bins.resize(size_t{2} * kBinsPerSign);
  sums.resize(channels);
  peaks.resize(channels);
  for (; !values.empty(); values = values.drop_front(channels), ++runs)
    for (int64_t channel = 0; channel < channels; ++channel) {
      float x = values[channel];
      if (!std::isfinite(x)) {
        isFinite = false;
        continue;
      }
      low = std::min(low, x);
      high = std::max(high, x);
      sums[channel] += x;
      peaks[channel] = std::max(peaks[channel], std::abs(x));
      // Every grid holds zero exactly.
      bins[binOf(x)] += x != 0;
    }
}

void Statistics::addProducts(ArrayRef<float> values, int64_t channels) {
  if (values.empty())
    return;
  Tensor rows = Tensor::of<float>(values, {std::ssize(values) / channels, channels});
  products.resize(llvm::divideCeil(channels, kSpan));
  for (auto [index, total] : llvm::enumerate(products)) {
    int64_t first = static_cast<int64_t>(index) * kSpan;
    Tensor span = rows.slice(1, first, std::min(kSpan, channels - first));
    Tensor product = matrixProduct(span.transpose({1, 0}), span).dense();
    total.resize(product.size());
    for (auto [sum, term] : llvm::zip(total, product.values<float>()))
      sum += term;
  }
}

void Statistics::merge(const Statistics &later) {
  auto combine = [](auto &mine, const auto &theirs, auto function) {
    mine.resize(std::max(mine.size(), theirs.size()));
    std::transform(theirs.begin(), theirs.end(), mine.begin(), mine.begin(), function);
  };
  isRagged |= later.isRagged || (runs > 0 && later.runs > 0 && sums.size() != later.sums.size());
  isFinite &= later.isFinite;
  runs += later.runs;
  low = std::min(low, later.low);
  high = std::max(high, later.high);
  combine(bins, later.bins, std::plus());
  combine(sums, later.sums, std::plus());
  combine(peaks, later.peaks, std::ranges::max);
  products.resize(std::max(products.size(), later.products.size()));
  for (auto [mine, theirs] : llvm::zip(products, later.products))
    combine(mine, theirs, std::plus());
}

Grid Statistics::bestGrid(DType dtype) const {
  // The last bin holds all that is larger, so it says nothing of where those values lie.
  if (dtype == DType::I16 || std::max(-low, high) > middleOf(kBinsPerSign - 1))
    return fullGrid(dtype);
  std::vector<std::pair<double, double>> masses;
  for (auto [bin, count] : llvm::enumerate(bins))
    if (count > 0)
      masses.emplace_back(std::clamp(middleOf(static_cast<int>(bin)), low, high), count);
  // Rounding errors cancel in the sums that follow, and those from clipping all have one sign.
  constexpr double kClippingCost = 8;
  auto errorOf = [&](const std::array<double, 2> &ends) {
    double step = Grid::covering(dtype, ends[0], ends[1]).scale, sum = 0;
    for (auto [x, count] : masses) {
      double clipped = x - std::clamp(x, ends[0], ends[1]);
      sum += count * (kClippingCost * clipped * clipped + std::min(step * step / 12, x * x));
    }
    return sum;
  };
  const std::array<double, 2> full{std::min(low, 0.0F), std::max(high, 0.0F)};
  std::array<double, 2> best = full;
  double least = errorOf(best);
  for (int end : {1, 0, 1})
    for (int shrink = 0; shrink < 64; ++shrink) {
      std::array<double, 2> ends = best;
      ends[end] = full[end] * std::pow(0.97, shrink);
      if (double error = errorOf(ends); error < least)
        std::tie(least, best) = std::pair(error, ends);
    }
  return Grid::covering(dtype, best[0], best[1]);
}

double Statistics::lowestAbove(double floor) const {
  double lowest = high;
  for (auto [bin, count] : llvm::enumerate(bins))
    if (double x = middleOf(static_cast<int>(bin)); count > 0 && x > floor)
      lowest = std::min(lowest, x);
  return lowest;
}

std::vector<double> Statistics::means() const {
  std::vector<double> all = isRagged || !isFinite ? std::vector<double>() : sums;
  for (double &mean : all)
    mean /= static_cast<double>(runs);
  return all;
}

} // namespace lathe::quant
