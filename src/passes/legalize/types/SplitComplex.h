#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/LLVM.h"

namespace lathe {

/// Computes with the real and imaginary parts of complex tensors, except in the ops that `keeps`.
///
/// Inputs, outputs, variables and the values that regions yield stay complex. `makeComplex` makes
/// them, and `real`, `imag` and `abs` take them apart.
void splitComplex(mlir::ModuleOp program, function_ref<bool(mlir::Operation *)> keeps);

} // namespace lathe
