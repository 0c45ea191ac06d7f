// Gives a graph what its TFLite source had beside the computation, as far as that is still true.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "lathe/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe::tflite::writer {

/// `graph` is that of `program`, assembled. Returns a line for the summary on each
/// thing that is left out or changed.
/// Weights are made sparse or narrow again only for the CPU.
std::vector<std::string> restoreOrigin(Graph &graph, mlir::ModuleOp program, DeviceKind device);

/// Writes each list of sizes or axes once, since a tensor costs more than its bytes.
void mergeIndexConstants(Subgraph &graph);

} // namespace lathe::tflite::writer
