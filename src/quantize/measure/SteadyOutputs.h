#pragma once

#include "ir/dialect/Program.h"

namespace lathe::quant {

/// A copy of `program` whose outputs change little when its floats do. One step of rounding may
/// change a class, or the order or length of a list of boxes, so the scores from which those are
/// chosen take the place of the outputs that depend on them. Outputs of random ops are left out.
Program withSteadyOutputs(mlir::ModuleOp program);

} // namespace lathe::quant
