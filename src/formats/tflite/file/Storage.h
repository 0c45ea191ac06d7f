#pragma once

#include "formats/tflite/graph/Graph.h"
#include "tflite/Origin_generated.h"

namespace lathe::tflite::writer {

/// Stores weights packed, sparse or in float16 where the source did. The optimizer may have changed
/// them, so they are known by their values and by the operators that take them.
void restoreStorage(Graph &graph, ArrayRef<std::unique_ptr<origin::StorageT>> sources);

/// The bytes of integers of `bits` bits, the first in the low end of a byte.
Tensor packed(const Tensor &levels, int64_t bits);

} // namespace lathe::tflite::writer
