#pragma once

#include "passes/layout/Arrangement.h"

namespace lathe {

using Arrangements = llvm::DenseMap<mlir::Operation *, Arrangement>;

/// The ops of `block` that should work in another order than they are written in, so that the
/// fewest bytes are transposed. A tensor is transposed once for each order that it is wanted in,
/// other than the one that it was computed in.
Arrangements chooseOrders(mlir::Block &block);

} // namespace lathe
