// The time that one device takes. Its unit is the time to receive one byte.
#pragma once

#include "spmd/Division.h"

namespace lathe::spmd {

/// A device does about this many operations in that time.
constexpr double kOperationsPerByte = 4;
/// What any collective costs besides its bytes.
constexpr double kLatency = 64;

/// Around a ring, a device receives all but its own part.
inline double shareOfOthers(int64_t devices) { return 1 - 1 / static_cast<double>(devices); }

/// How often the regions of `op` run each time that it does. An unknown count is taken as 8.
double tripsOf(mlir::Operation *op);

/// Of the ops of one device.
double costOf(mlir::Block &block);
/// Of computing an op's block from its operands' blocks.
double costOf(const Division &division);
/// Of then combining the parts of a result, and bringing it into the layout `goal`.
double costOfResult(const Division &division, size_t result, const Layout &goal);

} // namespace lathe::spmd
