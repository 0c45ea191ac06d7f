#pragma once

#include "quantize/activations/Grid.h"
#include "quantize/calibrate/Moments.h"

namespace lathe::quant {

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

  void addRange(ArrayRef<float> values);
  /// The range, and the `channels`, of whole runs of so many elements.
  void addChannels(ArrayRef<float> values, int64_t channels);
  /// The same for a sample of the runs of a large tensor, which is enough for the `means`.
  void addSomeChannels(ArrayRef<float> values, int64_t channels);
  /// Adds a few of the runs to the `examples`, until there are enough.
  void keepExamples(ArrayRef<float> values, int64_t channels);
  /// The `masses`, of values whose range is added too.
  void count(ArrayRef<float> values);
  /// The range and the `masses`. Of a large tensor, it counts the outermost values and a sample of
  /// the others.
  void addRoughly(ArrayRef<float> values);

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
  /// How many values each channel had, if they were told apart.
  int64_t runs = 0;
  /// Whole runs, each after the other.
  std::vector<float> examples;
  /// Empty unless a dense layer reads the tensor, and its weights are to be fitted.
  Moments moments;

private:
  /// Bins are spaced like floats, so they need no range beforehand and one pass fills them.
  struct Bin {
    uint64_t place : 16, count : 48;
  };

  void resize(int64_t channels);
  /// Adds to the channels' figures, unless their squares overflow a T.
  template <typename T> bool addBlock(ArrayRef<float> values);
  class Counter;

  void addBins(ArrayRef<Bin> more);
  std::vector<Bin> allBins() const;

  /// Those that are not empty, in order.
  std::vector<Bin> bins;
  std::vector<float> uncounted;
  std::vector<float> lows, highs;
  std::vector<double> sums, squares;
  bool isFinite = true, isRagged = false;
};

} // namespace lathe::quant
