#pragma once

#include "quantize/Grid.h"

namespace lathe::quant {

/// Channels are multiplied only within spans of this many, which keeps time and memory linear.
constexpr int64_t kSpan = 256;

/// What the values of one tensor were, over all samples.
class Statistics {
public:
  /// Of the values at one position along the last axis.
  struct Channel {
    float low, high;
    double mean, variance;
  };
  /// How many values lie near `x`.
  struct Mass {
    double x, count;
  };

  /// `values` are whole runs of `channels` elements.
  void add(ArrayRef<float> values, int64_t channels);

  /// Adds to `products`. There must always be as many `channels`.
  void addProducts(ArrayRef<float> values, int64_t channels);

  /// Takes in the values of `later`.
  void merge(const Statistics &later);

  /// Whether there were values, and all were finite.
  bool hasRange() const { return low <= high && isFinite; }
  /// The grid that holds all values.
  Grid fullGrid(DType dtype) const { return Grid::covering(dtype, low, high); }
  /// The values other than zero, in rising order. Empty if they are too large or small to tell.
  std::vector<Mass> masses() const;
  /// The least value above `floor`, to within a bin.
  double lowestAbove(double floor) const;
  /// For each position along the last axis. Empty if that axis changed its size.
  std::vector<Channel> channels() const;
  std::vector<double> means() const;

  float low = std::numeric_limits<float>::infinity(), high = -low;
  /// How many values each channel had.
  int64_t runs = 0;
  /// For each span of channels, the sums of x[i] * x[j] over its pairs, row by row.
  std::vector<std::vector<double>> products;

private:
  void resize(int64_t channels);

  /// Bins are spaced like floats, so they need no range beforehand and one pass fills them.
  std::vector<uint64_t> bins;
  std::vector<float> lows, highs;
  std::vector<double> sums, squares;
  bool isFinite = true, isRagged = false;
};

} // namespace lathe::quant
