// Where LiteRT's own kernels give a result the bytes of an operand.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// Whether the result of `op` may be its operand's bytes, unchanged.
bool isView(const Operator &op);
/// The operands whose bytes the result of `op` may take.
ArrayRef<Id> lendingOperands(const Operator &op);

/// Keeps operators from overwriting a view of a tensor that has other readers.
void guardSharedBytes(Subgraph &graph);

} // namespace lathe::tflite::writer
