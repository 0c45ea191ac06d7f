// Gives a graph what its TFLite source had beside the computation, as far as that is still true.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "tflite/write/Graph.h"

namespace lathe::tflite::origin {
struct GridT;
} // namespace lathe::tflite::origin

namespace lathe::tflite::writer {

/// `graph` is that of `program`, assembled. Returns a line for the summary on each
/// thing that is left out or changed.
std::vector<std::string> restoreOrigin(Graph &graph, mlir::ModuleOp program);

/// None for a grid that is null or malformed.
Quantization quantizationIn(const origin::GridT *grid);

} // namespace lathe::tflite::writer
