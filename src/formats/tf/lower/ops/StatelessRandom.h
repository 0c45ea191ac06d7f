// What the stateful random ops share with the stateless ones.
#pragma once

#include "ir/build/Val.h"

namespace lathe::tf {

/// Refuses the number of any other algorithm.
void requirePhilox(int64_t algorithm);

/// A counter of two 64-bit integers, past the 256 blocks that are reserved for each output.
Val counterAfter(Val counter, Val outputs);

/// The quantiles `uniform` for the parameters mean, deviation, minimum and maximum, in their type.
Val truncatedNormalOf(Val uniform, ArrayRef<Val> parameters);

} // namespace lathe::tf
