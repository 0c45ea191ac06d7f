#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::quant {

/// The means and covariances of the channels that a dense layer reads. Channels are paired only
/// within spans of up to 1024, which keeps time and memory linear in the layer's width.
class Moments {
public:
  /// The size of each span but the last, which may be shorter. Blocks of 4-bit weights divide it.
  static int64_t spanSize(int64_t channels);

  /// Of channels that vary independently.
  static Moments independent(ArrayRef<float> means, ArrayRef<float> deviations);

  /// `values` are whole rows, and there must always be as many `channels`.
  void add(ArrayRef<float> values, int64_t channels);
  void merge(const Moments &other);

  /// Whether there were rows, and all sums are finite.
  bool isKnown() const;
  int64_t rows() const { return count; }
  double mean(int64_t channel) const { return sums[channel] / static_cast<double>(count); }
  /// At least what float32 sums can resolve beside the mean.
  double variance(int64_t channel) const;
  /// A square matrix, row by row, with the `variance`s on its diagonal.
  std::vector<double> covariances(int64_t span) const;

private:
  void resize(int64_t channels);

  int64_t count = 0, size = 0;
  std::vector<double> sums;
  /// Row i has the sums of x[i] * x[j] for each j in its span.
  std::vector<float> products;
};

} // namespace lathe::quant
