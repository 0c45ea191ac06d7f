// The gradients of layers that frameworks have as single ops. `dy` is the gradient of the layer's
// result, and images have their channels last.
#pragma once

#include "formulas/Cells.h"
#include "formulas/Rearranging.h"

namespace lathe {

/// Sums `dy` down to the `shape` that was broadcast, which has its rank.
Val broadcastGradient(Val dy, const Sizes &shape);

/// Those of the input, the scale and the offset. `areOwn` says that `mean` and `variance` are those
/// of `x` itself.
Vals batchNormGradients(Val dy, Val x, Val scale, Val mean, Val variance, double epsilon,
                        bool areOwn);
/// For `y`, the `localNorm` of `x`.
Val localNormGradient(Val dy, Val x, Val y, int64_t radius, double bias, double alpha, double beta);
Val mirrorPadGradient(Val dy, const Margins &margins, PadMode mode);

/// The gradient passes straight through where `x` is between the bounds. Gives that of `x`, and
/// those of the bounds, which sum over `axes` what lies beyond them.
Vals straightThroughGradients(Val dy, Val x, Val low, Val high, IntsRef axes);

/// The gradients of the gates' sums in an LSTM step with sigmoid and tanh, and that of the memory
/// `before` it. `peepholes` are those of the input, forget and output gates, or none.
struct LstmGradients {
  LstmGradients(const LstmStep &step, Val before, ArrayRef<Val> peepholes, Val ofMemory,
                Val ofHidden);

  Val input, forget, candidate, output, memory;
};

/// Adds `shares` up at their `places` among the elements of a tensor of `shape`. A share whose
/// place is negative is dropped.
Val sumAtPlaces(Val shares, Val places, const Sizes &shape);
/// Shares each gradient among the pixels of its window, in an image of `shape`.
Val averagePoolGradient(Val dy, const Sizes &shape, IntsRef extent, const Window &window);
/// Gives the whole gradient to each element of a window that is within `margin` of its result `y`.
Val tiedMaxPoolGradient(Val dy, Val x, Val y, IntsRef extent, const Window &window, double margin);

} // namespace lathe
