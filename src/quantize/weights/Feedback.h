// Error-compensating rounding: each weight of a row makes up for those rounded before it.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::quant {

/// How the weights that read one span of the inputs are rounded.
struct Feedback {
  /// From the inputs' products H, a square matrix that should be positive definite. Each `group` of
  /// neighbouring columns stays together in the order.
  static Feedback of(ArrayRef<double> products, int64_t group);

  /// The span's columns, in the order of rounding. The other members are in this order.
  Ints order;
  /// Entry (j, i), for i < j, is the share of the error of weight i that weight j takes on.
  std::vector<float> shares;
  /// What a squared error that remains at each weight adds to that of the output.
  std::vector<float> costs;
};

struct RoundedMatrix {
  /// Int8 [rows, columns], and float32 [rows, 1] for 8 bits or [rows, blocks] for 4.
  Tensor levels, scales;
};

/// Rounds `weights` times the `gains` of their columns to 8 or 4 `bits`.
RoundedMatrix roundWithFeedback(const Tensor &weights, ArrayRef<float> gains,
                                ArrayRef<Feedback> spans, int bits);

/// For each block of `weights`, the scale with which the nearest 4-bit levels err least.
Tensor blockScales(const Tensor &weights);

} // namespace lathe::quant
