// Ops that need all of an axis, and yet can leave it divided by exchanging a little.
#pragma once

#include "spmd/Division.h"

namespace lathe::spmd {

/// Whether `op` can work on such an axis of `size` over `count` devices.
bool worksAcross(mlir::Operation *op, int64_t size, int64_t count);

/// Whether a random op is large enough for each device to draw its own block.
bool drawsByBlock(mlir::Operation *op);

/// This device's block of the results of such an op, or of a random one.
Vals emitAcross(const Division &division, ArrayRef<Val> operands);

} // namespace lathe::spmd
