// Notes what the dialect has no place for, so that a TFLite output can have it again.
#pragma once

#include "formats/tflite/read/Node.h"
#include "formats/tflite/read/Subgraph.h"

namespace lathe::tflite::reading {

void recordOrigin(mlir::ModuleOp program, const ModelFile &file, ArrayRef<GraphPart> parts);

/// Gives a custom or kept op what its operator has.
void recordOperator(mlir::Operation *op, const Node &node);

} // namespace lathe::tflite::reading
