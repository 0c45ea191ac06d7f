#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::tflite::writer {

/// Many kernels crash on a tensor without elements, or leave their result unwritten. Where a size
/// counts what the model has picked, such as detections, they get a spare row if it is 0. The row
/// stays on through the layers that follow, and is cut off after the last.
void addSpareRows(mlir::ModuleOp program);

} // namespace lathe::tflite::writer
