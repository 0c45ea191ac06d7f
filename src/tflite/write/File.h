#pragma once

#include "tflite/write/Graph.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe::tflite::writer {

/// Writes the flatbuffer. It holds one constant in memory at a time, and stores equal ones once.
void writeFile(const Graph &graph, llvm::raw_fd_ostream &out);

} // namespace lathe::tflite::writer
