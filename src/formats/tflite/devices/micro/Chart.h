#pragma once

#include "format/Placement.h"
#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer::micro {

/// The plan that is recorded in `graph`.
MemoryChart chartArena(const Graph &graph);

} // namespace lathe::tflite::writer::micro
