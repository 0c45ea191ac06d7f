// Notes what the dialect has no place for, so that a TFLite output can have it again.
#pragma once

#include "tflite/read/Boundary.h"

namespace lathe::tflite::reading {

void recordOrigin(mlir::ModuleOp program, const ModelFile &file, ArrayRef<Boundary> boundaries);

/// `tensors` are the operands and then the results of the custom op `op`.
void recordGrids(mlir::Operation *op, ArrayRef<TensorRef> tensors);

} // namespace lathe::tflite::reading
