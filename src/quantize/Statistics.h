#pragma once

#include "quantize/Grid.h"

namespace lathe::quant {

/// Channels are multiplied only within spans of this many, which keeps time and memory linear.
constexpr int64_t kSpan = 256;

/// What the values of one tensor were, over all samples.
class Statistics {
public:
  /// `values` are whole runs of `channels` elements.
  void add(ArrayRef<float> values, int64_t channels);

  /// Adds to `products`. There must always be as many `channels`.
  void addProducts(ArrayRef<float> values, int64_t channels);

  /// Adds what `later` has seen.
  void merge(const Statistics &later);

  /// Whether there were values, and all were finite.
  bool hasRange() const { return low <= high && isFinite; }
  /// The grid that holds all values.
  Grid fullGrid(DType dtype) const { return Grid::covering(dtype, low, high); }
  /// The grid with the least squared error, from rounding and clipping together.
  Grid bestGrid(DType dtype) const;
  /// The least value above `floor`, to within a bin.
  double lowestAbove(double floor) const;
  /// For each position along the last axis. Empty if that axis changed its size.
  std::vector<double> means() const;

  float low = std::numeric_limits<float>::infinity(), high = -low;
  /// The greatest magnitude at each position along the last axis.
  std::vector<float> peaks;
  /// For each span of channels, the sums of x[i] * x[j] over its pairs, row by row.
  std::vector<std::vector<double>> products;

private:
  /// Bins are spaced like floats, so they need no range beforehand and one pass fills them.
  std::vector<uint64_t> bins;
  std::vector<double> sums;
  int64_t runs = 0;
  bool isFinite = true, isRagged = false;
};

} // namespace lathe::quant
