#pragma once

#include "ir/build/Val.h"

namespace lathe::hlo {

/// Integers that compare as the floats `x` do in IEEE 754's total order.
Val totalOrderKey(Val x);

} // namespace lathe::hlo
