#pragma once

#include "formats/tflite/graph/Graph.h"
#include "support/OutputFiles.h"

namespace lathe::tflite::writer {

/// Writes the flatbuffer. Constants stream through, and equal ones are stored once.
void writeFile(const Graph &graph, OutputFiles &files, StringRef path);
/// Gives the slots the unique names that they have in that file.
void nameAsWritten(Graph &graph);

} // namespace lathe::tflite::writer
