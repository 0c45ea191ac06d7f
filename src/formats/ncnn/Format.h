// ncnn's pair of files: the layers in a .param, and their weights in a .bin.
#pragma once

#include "format/Source.h"

namespace lathe::ncnn {

/// Reads `path` and the .bin beside it.
std::unique_ptr<Source> open(StringRef path);
std::unique_ptr<Source> openPair(StringRef param, StringRef weights);

} // namespace lathe::ncnn
