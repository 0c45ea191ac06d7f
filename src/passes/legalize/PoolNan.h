// The runtimes' pools lose NaN, and putting it back takes another pool.
#pragma once

#include "ir/dialect/Ops.h"
#include "passes/legalize/Ranges.h"

namespace lathe {

/// Whether `op` may get a NaN that has to come out. The pools of a network need not keep one, since
/// the layers and quantizers before or after them do not.
bool mustKeepNan(PoolOp op, Ranges &ranges);

} // namespace lathe
