#pragma once

#include "ir/dialect/Program.h"
#include "ir/rewrite/Unsupported.h"

namespace lathe::hlo {

/// Refuses inputs of unknown size. If it `mayPad`, other unknown sizes become bounded ones. Gives
/// the ops for which that fails.
Unsupported settleUnknownSizes(Function function, bool mayPad);

} // namespace lathe::hlo
