// How far an operator's result may lie over an operand that nothing reads later.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer::micro {

/// Kernels go forward through their tensors, so a result that starts early enough overwrites only
/// what has been read.
struct Overlap {
  /// The bytes by which the result must start before the operand.
  int64_t lead = 0;
  /// Whether more will not do either, until the two lie apart.
  bool isExact = false;
};

/// For the operand at `position`, with the reference kernels and with CMSIS-NN's. Nothing if the
/// two must lie apart.
std::optional<Overlap> overlapOf(const Operator &op, size_t position, const Subgraph &graph);

/// Makes `op` keep to the order that `overlapOf` counts on.
void keepInOrder(Operator &op, const Subgraph &graph);

/// Whether each element of the result comes from those at its position in the operands.
bool isElementwise(Code code);

} // namespace lathe::tflite::writer::micro
