#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// Whether `op` is a recurrent layer that ncnn has, if it turns out to take one sample.
bool mayBeRecurrentLayer(mlir::Operation *op);

/// Unrolls all loops of known length. First it takes out the cells that ncnn has layers for.
void unrollWithRecurrentLayers(Function function);

} // namespace lathe::ncnn
