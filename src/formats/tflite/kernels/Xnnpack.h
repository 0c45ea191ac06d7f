// Which operators LiteRT hands to XNNPACK, whose kernels are several times as fast as its own.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

/// The most operands of a CONCATENATION that XNNPACK takes.
constexpr int64_t kXnnpackConcatInputs = 5;

/// Why LiteRT's default delegate leaves `op`, or nothing if it takes it. `writers` is what
/// `graph.findWriters` gives.
StringRef whyNotDelegated(const Subgraph &graph, const Operator &op, ArrayRef<int> writers);

/// How many runs of delegated operators LiteRT makes of `graph`.
int64_t countPartitions(const Subgraph &graph);

} // namespace lathe::tflite::writer
