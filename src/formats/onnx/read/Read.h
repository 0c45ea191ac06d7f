#pragma once

#include "format/Source.h"

namespace lathe::onnx {

/// Null unless `path` looks like an ONNX model.
std::unique_ptr<Source> open(StringRef path);
/// A model whose external data is all in the file `weights`, whatever the model calls that.
std::unique_ptr<Source> openWithWeights(StringRef path, StringRef weights);

std::vector<std::string> supportedOps();

} // namespace lathe::onnx
