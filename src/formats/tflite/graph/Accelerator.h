// Any file may be given to LiteRT's GPU accelerator, also one that was converted for the CPU.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// Whether the accelerator takes `code` as a function of two operands that broadcast.
bool isBinary(Code code);

/// Puts the operands that the accelerator would misread in a form that it reads rightly or leaves
/// to the CPU. The accelerator sees [a], [a, b] and [a, b, c] with `a` as the batch, but pads the
/// shape of many a constant at the front. `isRegion` says that an operator calls `graph`.
void avoidMisreadOperands(Subgraph &graph, bool isRegion);

} // namespace lathe::tflite::writer
