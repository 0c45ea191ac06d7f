// Functions of the bits of floats.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// As signed integers of the same width.
Val bitsOf(Val x);
/// Integers that compare as the floats `x` do in IEEE 754's total order.
Val totalOrderKey(Val x);
/// Rounds to a format with so many bits, which has no subnormal numbers.
Val reducePrecision(Val x, int64_t keptExponent, int64_t keptMantissa);

} // namespace lathe
