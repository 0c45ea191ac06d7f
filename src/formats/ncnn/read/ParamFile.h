#pragma once

#include "formats/ncnn/Net.h"

namespace lathe::ncnn {

bool isParamFile(StringRef text);

/// The layers and blobs of a .param file, without weights.
Net parseParamFile(StringRef text);

} // namespace lathe::ncnn
