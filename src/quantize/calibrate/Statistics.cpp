#include "quantize/calibrate/Statistics.h"

#include "tensor/kernels/Reductions.h"
#include "tensor/kernels/Vectorized.h"

#include <cstring>
#include <random>

namespace lathe::quant {
namespace {

/// A bin is a sign, one of 96 exponents from 2^-48 on, and the first five bits of the fraction.
constexpr int kDroppedBits = 18, kBinsPerSign = 96 << 5, kFirstBin = (127 - 48) << 5;
/// Zeros go to bins of their own, in turn, so that a run of them does not wait on one counter.
constexpr int kZeroBins = 8, kBins = 2 * kBinsPerSign + kZeroBins;
constexpr int kChunk = 1024;
constexpr size_t kFewValues = 1024, kExamples = 32;
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

float middleOf(int bin) {
  uint32_t edge = static_cast<uint32_t>(bin % kBinsPerSign + kFirstBin) << kDroppedBits;
  float size = std::bit_cast<float>(edge | 1U << (kDroppedBits - 1));
  return bin < kBinsPerSign ? size : -size;
}

[[gnu::always_inline]] inline void findBins(const float *__restrict values, unsigned count,
                                            int *__restrict found) {
  for (unsigned i = 0; i < count; ++i) {
    auto bits = std::bit_cast<int32_t>(values[i]);
    int size = bits & INT32_MAX, zero = 2 * kBinsPerSign + static_cast<int>(i % kZeroBins);
    int bin = std::min(std::max((size >> kDroppedBits) - kFirstBin, 0), kBinsPerSign - 1);
    bin += bits >> 31 & kBinsPerSign;
    found[i] = size == 0 ? zero : bin;
  }
}

/// `Count` runs at a time, so that a channel's figures stay in registers. The sums are of the
/// distances from `origins`.
template <int Count, typename T>
[[gnu::always_inline]] inline void addRuns(ArrayRef<float> &values, int64_t channels,
                                           const float *__restrict origins, float *__restrict lows,
                                           float *__restrict highs, T *__restrict sums,
                                           T *__restrict squares) {
  for (; std::ssize(values) >= Count * channels; values = values.drop_front(Count * channels)) {
    const float *__restrict runs = values.data();
#pragma clang loop interleave_count(1)
    for (int64_t i = 0; i < channels; ++i) {
      float low = lows[i], high = highs[i];
      T sum = sums[i], square = squares[i];
#pragma unroll
      for (int run = 0; run < Count; ++run) {
        float x = runs[run * channels + i];
        low = x < low ? x : low;
        high = x > high ? x : high;
        T distance = static_cast<T>(x) - origins[i];
        sum += distance;
        square += distance * distance;
      }
      lows[i] = low, highs[i] = high, sums[i] = sum, squares[i] = square;
    }
  }
}

/// One part of each `share` parts that follow each other. No pattern of channels or of rows keeps
/// step with these picks.
[[gnu::always_inline]] inline std::vector<float> pickParts(ArrayRef<float> values, size_t part,
                                                           size_t share) {
  std::minstd_rand choose(values.size());
  std::vector<float> picked(values.size() / part / share * part);
  for (size_t at = 0; at < picked.size(); at += part)
    std::memcpy(&picked[at], &values[at * share + choose() % share * part], part * sizeof(float));
  return picked;
}

/// Without a branch for each, so that it vectorizes.
template <size_t Count, typename Test>
[[gnu::always_inline]] inline bool anyOf(const float *values, Test test) {
  int found = 0;
  for (size_t i = 0; i < Count; ++i)
    found |= test(values[i]);
  return found != 0;
}

} // namespace

void Statistics::resize(int64_t channels) {
  isRagged |= runs > 0 && channels != sums.size();
  lows.resize(channels, kFloatInfinity);
  highs.resize(channels, -kFloatInfinity);
  sums.resize(channels);
  squares.resize(channels);
}

class Statistics::Counter {
public:
  void add(ArrayRef<float> values, uint64_t weight = 1) {
    std::array<int, kChunk> found;
    for (size_t first = 0; first < values.size(); first += kChunk) {
      int count = static_cast<int>(std::min<size_t>(kChunk, values.size() - first));
      vectorized([&] { findBins(&values[first], count, found.data()); });
      for (int i = 0; i < count; ++i)
        counts[found[i]] += weight;
    }
  }

  std::vector<Bin> bins() const {
    constexpr size_t kOctave = 32;
    std::vector<Bin> filled;
    for (size_t first = 0; first + kOctave <= counts.size(); first += kOctave)
      if (llvm::sum_of(ArrayRef(counts).slice(first, kOctave)) > 0)
        for (size_t place = first; place < first + kOctave; ++place)
          if (counts[place] > 0)
            filled.push_back({place, counts[place]});
    return filled;
  }

private:
  std::array<uint64_t, kBins> counts = {};
};

void Statistics::addRange(ArrayRef<float> values) {
  if (values.empty())
    return;
  std::pair<float, float> ends = endsOf(values);
  isFinite &= std::isfinite(ends.first) && std::isfinite(ends.second);
  low = std::min(low, ends.first);
  high = std::max(high, ends.second);
}

template <typename T> bool Statistics::addBlock(ArrayRef<float> values) {
  int64_t channels = std::ssize(sums);
  SmallVector<T, 1024> own(2 * channels);
  bool fits = true;
  vectorized([&, values, channels, origins = values.data(), first = own.data(),
              second = own.data() + channels, sums = sums.data(), squares = squares.data()] {
    ArrayRef<float> left = values;
    addRuns<4>(left, channels, origins, lows.data(), highs.data(), first, second);
    addRuns<1>(left, channels, origins, lows.data(), highs.data(), first, second);
    int overflows = 0;
    for (int64_t i = 0; i < channels; ++i)
      overflows |= !(second[i] < kFloatInfinity);
    fits = overflows == 0 || std::is_same_v<T, double>;
    int64_t count = std::ssize(values) / channels;
    for (int64_t i = 0, end = fits ? channels : 0; i < end; ++i) {
      double origin = origins[i], sum = static_cast<double>(count) * origin + first[i];
      sums[i] += sum;
      squares[i] += origin * (sum + first[i]) + second[i];
    }
  });
  return fits;
}

void Statistics::addChannels(ArrayRef<float> values, int64_t channels) {
  // So few distances from the first of them add up well in float32, unless they are a mask's.
  constexpr size_t kRuns = 256;
  if (values.empty())
    return;
  resize(channels);
  runs += std::ssize(values) / channels;
  for (size_t at = 0, size = kRuns * channels; at < values.size(); at += size)
    if (ArrayRef<float> block = values.drop_front(at).take_front(size); !addBlock<float>(block))
      addBlock<double>(block);
  low = std::min(low, *llvm::min_element(lows));
  high = std::max(high, *llvm::max_element(highs));
  isFinite &= std::isfinite(llvm::sum_of(squares));
}

void Statistics::addSomeChannels(ArrayRef<float> values, int64_t channels) {
  constexpr size_t kManyRuns = 512, kShare = 8, kPart = 4;
  size_t part = kPart * channels;
  if (values.size() < kManyRuns * channels)
    return addChannels(values, channels);
  std::vector<float> picked = pickParts(values, part, kShare);
  addChannels(picked, channels);
}

void Statistics::keepExamples(ArrayRef<float> values, int64_t channels) {
  constexpr size_t kEach = 8;
  size_t count = values.size() / channels, taken = std::min(count, kEach);
  for (size_t i = 0; i < taken && examples.size() < kExamples * channels; ++i)
    llvm::append_range(examples, values.slice(i * count / taken * channels, channels));
}

void Statistics::count(ArrayRef<float> values) {
  // Samples and loops give many short tensors, which are cheaper to count together.
  if (uncounted.size() + values.size() <= kFewValues)
    return llvm::append_range(uncounted, values);
  Counter counter;
  counter.add(values);
  counter.add(std::exchange(uncounted, {}));
  addBins(counter.bins());
}

void Statistics::addRoughly(ArrayRef<float> values) {
  constexpr size_t kLarge = 1 << 14, kShare = 16, kPart = 8, kGroup = kShare * kPart;
  if (values.size() < kLarge) {
    addRange(values);
    return count(values);
  }
  ArrayRef<float> rest = values.take_back(values.size() % kGroup);
  std::vector<float> picked = pickParts(values, kPart, kShare), few;
  // Some hundreds of all the values lie beyond the ends of so few.
  for (size_t at = 0; at < picked.size(); at += kShare + 1)
    few.push_back(picked[at]);
  auto [below, above] = endsOf(few);
  auto isOuter = [below, above](float x) { return int{!(x >= below)} | int{!(x <= above)}; };
  std::vector<float> outer(rest.begin(), rest.end());
  vectorized([&, isOuter, groups = values.drop_back(rest.size())] {
    for (float &x : picked)
      x = isOuter(x) ? 0 : x;
    // The search narrows down by lists, as a branch for each find would be mispredicted.
    constexpr size_t kGroups = 32;
    std::array<const float *, kGroups> inGroups;
    std::array<const float *, kGroups * kShare> inParts;
    std::array<float, kGroups * kGroup> found;
    for (const float *group = groups.begin(); group != groups.end();) {
      size_t groupCount = 0, partCount = 0, count = 0;
      for (; group != groups.end() && groupCount < kGroups; group += kGroup)
        inGroups[groupCount] = group, groupCount += anyOf<kGroup>(group, isOuter);
      for (const float *first : ArrayRef(inGroups).take_front(groupCount))
        for (const float *part = first; part != first + kGroup; part += kPart)
          inParts[partCount] = part, partCount += anyOf<kPart>(part, isOuter);
      for (const float *part : ArrayRef(inParts).take_front(partCount))
        for (float x : ArrayRef(part, kPart))
          found[count] = x, count += isOuter(x);
      outer.insert(outer.end(), found.begin(), found.begin() + count);
    }
  });
  addRange({below, above});
  addRange(outer);
  Counter counter;
  counter.add(picked, kShare);
  counter.add(outer);
  addBins(counter.bins());
}

void Statistics::addBins(ArrayRef<Bin> more) {
  if (more.empty())
    return;
  std::vector<Bin> all;
  all.reserve(bins.size() + more.size());
  std::ranges::merge(bins, more, std::back_inserter(all),
                     [](Bin a, Bin b) { return a.place < b.place; });
  size_t kept = 0;
  for (Bin bin : all)
    if (kept > 0 && all[kept - 1].place == bin.place)
      all[kept - 1].count += bin.count;
    else
      all[kept++] = bin;
  bins.assign(all.begin(), all.begin() + kept);
}

std::vector<Statistics::Bin> Statistics::allBins() const {
  Statistics whole;
  whole.bins = bins;
  if (!uncounted.empty()) {
    Counter counter;
    counter.add(uncounted);
    whole.addBins(counter.bins());
  }
  return whole.bins;
}

void Statistics::merge(const Statistics &later) {
  if (later.runs > 0)
    resize(std::ssize(later.sums));
  llvm::append_range(examples, ArrayRef(later.examples)
                                   .take_front(kExamples * sums.size() -
                                               std::min(examples.size(), kExamples * sums.size())));
  moments.merge(later.moments);
  addBins(later.bins);
  count(later.uncounted);
  for (size_t i = 0; i < later.sums.size(); ++i) {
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
  if (float peak = std::max(-low, high); peak > middleOf(kBinsPerSign - 1) || peak < middleOf(1))
    return all;
  std::vector<Bin> filled = allBins();
  for (Bin bin : filled)
    all.push_back({std::clamp(middleOf(bin.place), low, high), static_cast<double>(bin.count)});
  // The negative ones come last, by their size.
  auto negative = llvm::partition_point(filled, [](Bin bin) { return bin.place < kBinsPerSign; });
  std::reverse(all.begin(), all.end());
  std::reverse(all.begin() + (filled.end() - negative), all.end());
  return all;
}

double Statistics::lowestAbove(double floor) const {
  double lowest = high;
  for (Bin bin : allBins())
    if (double x = middleOf(bin.place); x > floor)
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
