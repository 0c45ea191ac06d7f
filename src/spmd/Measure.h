#pragma once

#include "spmd/Spmd.h"

namespace lathe::spmd {

/// Fills in the transfers, the work and the memory of one device's function. A loop counts once.
void measure(Function function, Plan &plan);

/// The most bytes that are alive at once, where arguments and constants always are.
int64_t peakBytes(mlir::Block &block);

} // namespace lathe::spmd
