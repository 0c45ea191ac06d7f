#pragma once

#include "mlir/IR/Diagnostics.h"
#include "support/LLVM.h"

namespace lathe::hlo {

/// Runs a part of MLIR, and if that fails, refuses with the first error that it reported.
void refuseOnFailure(mlir::MLIRContext *context, function_ref<mlir::LogicalResult()> action);

} // namespace lathe::hlo
