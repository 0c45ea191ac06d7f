// Floats that count or steer, for which no range is good enough.
#pragma once

#include "ir/dialect/Program.h"
#include "llvm/ADT/DenseSet.h"

namespace lathe::quant {

/// The floats of `program` that must not be rounded: those on the way to a size, those that decide
/// when a loop ends, and counters in variables.
llvm::DenseSet<mlir::Value> findExactValues(mlir::ModuleOp program);

} // namespace lathe::quant
