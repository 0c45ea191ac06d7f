#include "quantize/calibrate/Statistics.h"

#include "tensor/kernels/Vectorized.h"

namespace lathe::quant {
namespace {

/// A bin is a sign, one of 96 exponents from 2^-48 on, and the first five bits of the fraction.
constexpr int kDroppedBits = 18, kBinsPerSign = 96 << 5, kFirstBin = (127 - 48) << 5;
/// Zeros go to bins of their own, in turn, so that a run of them does not wait on one counter.
constexpr int kZeroBins = 8, kBins = 2 * kBinsPerSign + kZeroBins;
constexpr int kChunk = 1024;
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

float middleOf(int bin) {
  uint32_t edge = static_cast<uint32_t>(bin % kBinsPerSign + kFirstBin) << kDroppedBits;
  float size = std::bit_cast<float>(edge | 1U << (kDroppedBits - 1));
  return bin < kBinsPerSign ? size : -size;
}

void findBins(const float *__restrict values, unsigned count, int *__restrict found) {
  for (unsigned i = 0; i < count; ++i) {
    auto bits = std::bit_cast<int32_t>(values[i]);
    int size = bits & INT32_MAX, zero = 2 * kBinsPerSign + static_cast<int>(i % kZeroBins);
    int bin = std::min(std::max((size >> kDroppedBits) - kFirstBin, 0), kBinsPerSign - 1);
    bin += bits >> 31 & kBinsPerSign;
    found[i] = size == 0 ? zero : bin;
  }
}

void addRuns(ArrayRef<float> values, int64_t channels, float *__restrict lows,
             float *__restrict highs, double *__restrict sums, double *__restrict squares) {
  for (const float *run = values.begin(); run != values.end(); run += channels)
    for (int64_t i = 0; i < channels; ++i) {
      float x = run[i], low = lows[i], high = highs[i];
      lows[i] = x < low ? x : low;
      highs[i] = x > high ? x : high;
      sums[i] += x;
      squares[i] += static_cast<double>(x) * x;
    }
}

} // namespace

void Statistics::resize(int64_t channels) {
  isRagged |= runs > 0 && channels != sums.size();
  bins.resize(kBins);
  lows.resize(channels, kFloatInfinity);
  highs.resize(channels, -kFloatInfinity);
  sums.resize(channels);
  squares.resize(channels);
}

void Statistics::add(ArrayRef<float> values, int64_t channels) {
  if (values.empty())
    return;
  resize(channels);
  runs += std::ssize(values) / channels;
  vectorized(
      [&] { addRuns(values, channels, lows.data(), highs.data(), sums.data(), squares.data()); });
  low = std::min(low, *llvm::min_element(lows));
  high = std::max(high, *llvm::max_element(highs));
  isFinite &= std::isfinite(llvm::sum_of(squares));

  std::array<int, kChunk> found;
  for (size_t first = 0; first < values.size(); first += kChunk) {
    int count = static_cast<int>(std::min<size_t>(kChunk, values.size() - first));
    vectorized([&] { findBins(&values[first], count, found.data()); });
    for (int i = 0; i < count; ++i)
      ++bins[found[i]];
  }
}

void Statistics::merge(const Statistics &later) {
  if (later.runs == 0)
    return;
  resize(std::ssize(later.sums));
  moments.merge(later.moments);
  for (auto [count, more] : llvm::zip(bins, later.bins))
    count += more;
  for (size_t i = 0; i < sums.size(); ++i) {
    lows[i] = std::min(lows[i], later.lows[i]);
    highs[i] = std::max(highs[i], later.highs[i]);
    sums[i] += later.sums[i];
    squares[i] += later.squares[i];
  }
  low = std::min(low, later.low);
  high = std::max(high, later.high);
  runs += later.runs;
  isFinite &= later.isFinite;
  isRagged |= later.isRagged;
}

std::vector<Statistics::Mass> Statistics::masses() const {
  std::vector<Mass> all;
  // The outer bins hold all that is beyond them, so they say nothing of where those values lie.
  if (float peak = std::max(-low, high);
      bins.empty() || peak > middleOf(kBinsPerSign - 1) || peak < middleOf(1))
    return all;
  auto take = [&](int bin) {
    if (bins[bin] > 0)
      all.push_back({std::clamp(middleOf(bin), low, high), static_cast<double>(bins[bin])});
  };
  for (int bin = 2 * kBinsPerSign; bin-- > kBinsPerSign;)
    take(bin);
  for (int bin = 0; bin < kBinsPerSign; ++bin)
    take(bin);
  return all;
}

double Statistics::lowestAbove(double floor) const {
  double lowest = high;
  for (auto [bin, count] : llvm::enumerate(ArrayRef(bins).take_front(size_t{2} * kBinsPerSign)))
    if (double x = middleOf(static_cast<int>(bin)); count > 0 && x > floor)
      lowest = std::min(lowest, x);
  return lowest;
}

std::vector<Statistics::Channel> Statistics::channels() const {
  std::vector<Channel> all;
  auto count = static_cast<double>(runs);
  for (size_t i = 0; i < sums.size() && isFinite && !isRagged; ++i) {
    double mean = sums[i] / count;
    all.push_back({lows[i], highs[i], mean, std::max(squares[i] / count - mean * mean, 0.0)});
  }
  return all;
}

std::vector<double> Statistics::means() const {
  std::vector<double> all;
  for (const Channel &channel : channels())
    all.push_back(channel.mean);
  return all;
}

} // namespace lathe::quant
