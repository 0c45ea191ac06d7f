#pragma once

#include "ir/dialect/Program.h"
#include "ir/rewrite/Unsupported.h"

namespace lathe::hlo {

/// XLA compiles for static shapes. This refuses inputs that lack one, and returns the ops at which
/// an unknown size first arises, with the flags that would fix it.
Unsupported findUnknownSizes(Function function);

} // namespace lathe::hlo
