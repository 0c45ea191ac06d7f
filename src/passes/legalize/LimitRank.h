#pragma once

#include "ir/dialect/Computation.h"

namespace lathe {

/// The results of `op` from ops of at most `rank` axes, between reshapes and transposes. Where
/// merging axes is not enough, they come from its decomposition, whose ops may need limiting too.
Replacement limitRank(Computation op, int64_t rank);

} // namespace lathe
