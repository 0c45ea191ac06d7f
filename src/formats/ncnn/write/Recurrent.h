#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// Unrolls all loops of known length. The steps of an LSTM or a GRU become one op for each run of
/// them, which `addRecurrent` writes as one layer.
void unrollWithRecurrentLayers(Function function);

} // namespace lathe::ncnn
