#pragma once

#include "mlir/IR/Operation.h"

namespace lathe {

/// For a target that has no loops and no state: unrolls each loop that the data may end early, but
/// that a counter ends at the latest. All trips are computed, and each keeps the last results once
/// the condition has failed. Returns whether there was such a loop.
bool unrollBoundedLoops(mlir::Operation *root);

} // namespace lathe
