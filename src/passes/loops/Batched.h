// An op done for all steps of a loop at once.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// Whether `batched` can do `op`, if just the operands that `varies` picks differ between steps.
bool canBatch(mlir::Operation *op, function_ref<bool(Val)> varies);

/// The result of `op` for all steps, in `shape`, whose first axis counts the steps. An operand that
/// varies has that axis too.
Val batched(mlir::Operation *op, ArrayRef<Val> operands, const Sizes &shape);

/// Whether `op` multiplies its first operand by its second, which usually holds weights.
} // namespace lathe
