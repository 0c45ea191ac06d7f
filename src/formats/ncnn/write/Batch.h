#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// The first op that keeps the inputs' unknown first sizes from being a batch, of which each sample
/// could be run alone. Null if there is none.
mlir::Operation *findOpAcrossSamples(Function function);

} // namespace lathe::ncnn
