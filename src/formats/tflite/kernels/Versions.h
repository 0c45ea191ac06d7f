#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// The lowest version of the operator's kernel that has all that it uses.
int32_t versionOf(const Operator &op, const Subgraph &graph);

} // namespace lathe::tflite::writer
