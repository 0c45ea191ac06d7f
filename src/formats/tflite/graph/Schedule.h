// The order of operators, and the memory that their results take.
#pragma once

#include "format/Placement.h"
#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// Orders each subgraph's operators so that few bytes are alive at once. LiteRT divides a subgraph
/// between itself and a delegate by the dependencies and the first operator, which both stay.
void orderOperators(Graph &graph);

/// The most bytes of tensors that are alive at once in each subgraph, summed over all of them, as
/// LiteRT's own kernels share them. It is absent if a size is unknown.
std::optional<int64_t> activationBytes(const Graph &graph);

/// Those bytes at each operator of each signature's own subgraph. Empty if a size is unknown.
std::vector<MemoryChart> chartActivations(const Graph &graph);
/// An operator goes by the name of its first result.
MemoryChart::Step stepOf(const Subgraph &graph, const Operator &op, int64_t bytes = 0);

} // namespace lathe::tflite::writer
