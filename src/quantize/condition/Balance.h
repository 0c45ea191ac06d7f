// A dense layer rounds each row of its weights, and perhaps of its input, with one scale, which a
// few large channels set for all. Moving size between the input and the weights evens both out.
#pragma once

#include "ir/build/Val.h"
#include "quantize/Options.h"
#include "quantize/calibrate/Moments.h"

namespace lathe::quant {

/// What is known of each input channel of a matrix.
struct Columns {
  /// Of the input: its squared mean, and its variance.
  std::vector<double> offsets, variances;
  /// Of the weights that read it: their mean square, and the part that may be taken out of all.
  std::vector<double> weights;
  std::vector<float> common;
};

/// The layer reads (input - mean) / gains, and its weights are (weights - common) * gains. What the
/// common row adds to all outputs is computed in float.
struct Balance {
  bool subtractsMean = false, subtractsCommon = false, hasGains = false;
  std::vector<float> gains;
};

/// Takes each step only if it should clearly lessen the error, since it may cost an op.
Balance chooseBalance(const Columns &columns, Mode mode);

/// Without samples: what `x` should hold if it comes from a normalization whose learned factors are
/// so uneven that a few channels would set the step of all. Otherwise nothing.
std::optional<Moments> assumeUnevenInput(Val x);

/// (x + offsets) * factors, where either may be null. They go into the constants of the sum and
/// product that make `x`, if nothing else reads those.
Val shiftAndScale(Val x, Val offsets, Val factors);

} // namespace lathe::quant
