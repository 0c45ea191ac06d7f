#pragma once

#include "formats/onnx/write/Graph.h"
#include "support/OutputFiles.h"

namespace lathe::onnx::writer {

/// Writes the nodes and weights that the outputs need, and returns the number of those nodes. If
/// the file would take more than `mostBytes`, or than protobuf allows, the weights go to
/// `dataPath`, and else that is cleared.
int64_t writeFile(const Model &model, OutputFiles &files, StringRef path, std::string &dataPath,
                  int64_t mostBytes);

} // namespace lathe::onnx::writer
