// How large a module becomes once its calls are inlined.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::tf {

/// What an op counts towards the limit on operations. One with many values counts as several.
inline int64_t weightOf(mlir::Operation *op) {
  return 1 + (op->getNumOperands() + op->getNumResults()) / 8;
}

/// The weight of the public functions, with a copy of a function for each op that names it, unless
/// that is recursion. It takes linear time, and refuses a module that is over the limit.
int64_t inlinedWeight(mlir::ModuleOp module);

[[noreturn]] void refuseTooManyOperations();

} // namespace lathe::tf
