// The runtimes' pools lose NaN, and putting it back takes another pool.
#pragma once

#include "ir/dialect/Ops.h"
#include "passes/legalize/Ranges.h"

namespace lathe {

/// Whether `op` may get a NaN that has to come out. The pools of a network need not keep one, since
/// the layers and quantizers before or after them do not.
bool mustKeepNan(PoolOp op, Ranges &ranges);

/// Whether `op` gives its last operand, but for the NaNs in it.
bool replacesNan(SelectOp op);
/// `image` for a float32 max pool that passes over NaN, as TensorFlow's does.
Val hideNan(Val image);
/// Undoes that under `root`, where it costs too much, but for the pools that `needIt`.
void stopHidingNan(mlir::Operation *root, function_ref<bool(PoolOp, Val image)> needIt = nullptr);
/// Undoes it for the pools of a network, by the rule of `mustKeepNan`.
void stopHidingNanInNetworks(mlir::Operation *root);

} // namespace lathe
