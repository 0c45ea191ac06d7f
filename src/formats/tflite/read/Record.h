// Notes what the dialect has no place for, so that a TFLite output can have it again.
#pragma once

#include "formats/tflite/read/Boundary.h"
#include "formats/tflite/read/Node.h"

namespace lathe::tflite::reading {

void recordOrigin(mlir::ModuleOp program, const ModelFile &file, ArrayRef<Boundary> boundaries);

/// Gives a custom or kept op what its operator has.
void recordOperator(mlir::Operation *op, const Node &node);

} // namespace lathe::tflite::reading
