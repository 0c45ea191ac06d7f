#pragma once

#include "formats/tflite/graph/Graph.h"
#include "support/OutputFiles.h"

namespace lathe::tflite::writer {

/// Writes the flatbuffer. Constants stream through, and equal ones are stored once.
void writeFile(const Graph &graph, OutputFiles &files, StringRef path);

} // namespace lathe::tflite::writer
