// A model as C++, for firmware that has no files.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "support/OutputFiles.h"

namespace lathe::tflite::writer::micro {

constexpr StringRef kSourceSuffix = ".cc";

/// Writes the `bytes` of the file of `graph` as an array in `path`, and beside it a header with all
/// that an interpreter needs. Returns the header's path.
std::string writeSource(const Graph &graph, StringRef bytes, int64_t arenaBytes, OutputFiles &files,
                        StringRef path);

} // namespace lathe::tflite::writer::micro
