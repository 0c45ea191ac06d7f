// What running a program costs.
#pragma once

#include "mlir/IR/Operation.h"

namespace lathe {

/// The multiplications in a product or a convolution, and 0 for any other op. An unknown size
/// counts as 1.
double multiplicationsOf(mlir::Operation *op);

/// The arithmetic operations of any op, at one for each element unless it is a product.
double workOf(mlir::Operation *op);

/// The last op in the block of `value` that needs it. If none does, it is the op that computes it,
/// or for an argument the first.
mlir::Operation *lastUser(mlir::Value value);

} // namespace lathe
