#pragma once

#include "support/OutputFiles.h"
#include "tflite/write/Graph.h"

namespace lathe::tflite::writer {

/// Writes the flatbuffer. Constants stream through, and equal ones are stored once.
void writeFile(const Graph &graph, OutputFiles &files, StringRef path);

} // namespace lathe::tflite::writer
