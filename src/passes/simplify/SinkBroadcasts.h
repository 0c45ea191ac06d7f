#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Moves a broadcast behind `op`, where it repeats less work, or drops it where `op` broadcasts by
/// itself.
Replacement sinkBroadcasts(mlir::Operation *op);

} // namespace lathe
