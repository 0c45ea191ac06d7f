// For a target that has no int64.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// Computes in int32 each op on int64 whose values are shown to fit, or whose high bits nothing
/// needs. If `allFit`, that is taken to hold for all ops.
void narrowIntegers(mlir::ModuleOp program, bool allFit);

/// Makes int32 of the int64 inputs and outputs.
void narrowPorts(Function function);

} // namespace lathe
