// The residual stream of a transformer or its like: the norms, and the sums that lead from one to
// the next. A few of its channels and rows are far larger than the rest, so one grid serves it
// badly.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseSet.h"

namespace lathe::quant {

/// Its ops, which are better left in float.
llvm::DenseSet<mlir::Operation *> findStream(mlir::Operation *root);

/// Whether `op` scales each channel by a constant.
bool isScaling(mlir::Operation *op);

} // namespace lathe::quant
