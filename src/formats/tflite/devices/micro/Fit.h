#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer::micro {

/// Gives an ordered graph its strips and its plan, and returns the bytes of its arena. With a
/// `limit`, it adds the least arithmetic that it can to fit, or else refuses. Unless it
/// `optimizes`, it only places whole tensors.
int64_t fitArena(Graph &graph, std::optional<int64_t> limit, bool optimizes);

} // namespace lathe::tflite::writer::micro
