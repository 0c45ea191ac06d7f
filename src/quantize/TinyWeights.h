#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::quant {

/// Scales a layer whose weights are all too small for float16 up by a power of two, and its result
/// down again. A layer scale that was folded into a layer makes such weights.
void liftTinyWeights(mlir::ModuleOp program);

} // namespace lathe::quant
