#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// Unrolls all loops of known length. First it takes out the cells that ncnn has layers for.
void unrollWithRecurrentLayers(Function function);

} // namespace lathe::ncnn
