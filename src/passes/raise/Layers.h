// Finds whole layers that are spelled out, for the targets that have kernels for them.
#pragma once

#include "ir/dialect/CompositeOps.h"
#include "mlir/Pass/Pass.h"

namespace lathe {

/// Whether a composite op that was just emitted should stay.
using Wanted = std::function<bool(mlir::Operation *)>;

/// Takes each LSTM, GRU or RNN cell out of its loop, as a `recurrent` op over all steps.
void raiseRecurrentLayers(mlir::Operation *root, const Wanted &wanted);

/// For the first of attention's two products, the second and an `attention` op for its result.
std::pair<mlir::Operation *, Val> raiseAttention(MatMulOp op);
/// The result of `op` from a `rotary` op, or a null one.
Val raiseRotary(mlir::Operation *op);

/// All three. It follows the optimizer, and comes before the passes that save work.
std::unique_ptr<mlir::Pass> createRaiseLayersPass(Wanted wanted);

} // namespace lathe
