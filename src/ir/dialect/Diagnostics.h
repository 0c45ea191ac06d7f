#pragma once

#include "mlir/IR/MLIRContext.h"
#include "support/LLVM.h"

namespace lathe {

/// Runs a step of MLIR's. If it fails, refuses with the errors that it emitted.
void refuseOnFailure(mlir::MLIRContext *context, function_ref<llvm::LogicalResult()> step);

} // namespace lathe
