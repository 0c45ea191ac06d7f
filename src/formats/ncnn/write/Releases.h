#pragma once

#include "formats/ncnn/Net.h"

namespace lathe::ncnn {

/// The date that names the first release of ncnn that runs `net`.
int64_t oldestRelease(const Net &net);

} // namespace lathe::ncnn
