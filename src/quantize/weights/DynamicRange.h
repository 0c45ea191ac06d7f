#pragma once

#include "ir/dialect/Program.h"

namespace lathe::quant {

/// A copy of a program with dynamic ranges that also rounds as LiteRT does inside its layers: to 8
/// bits, over the range of each row of a dense layer's input, or of each image.
Program withRoundingInsideLayers(mlir::ModuleOp program);

} // namespace lathe::quant
