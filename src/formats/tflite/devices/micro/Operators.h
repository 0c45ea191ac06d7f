#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer::micro {

/// Puts what Micro's kernels take in place of the forms that they refuse, get wrong, or pay for
/// with memory that nothing else can use.
void mendOperators(Subgraph &graph);

/// Appends a CONCATENATION into `result`, in as many steps as Micro needs.
void join(Subgraph &graph, Ids parts, int64_t axis, Id result);

} // namespace lathe::tflite::writer::micro
