// What the stateful random ops share with the stateless ones.
#pragma once

#include "ir/build/Val.h"

namespace lathe::tf {

/// Any other algorithm that it does not refuse is Philox.
bool isThreeFry(int64_t algorithm);

/// A counter of two 64-bit integers, past the 256 blocks that are reserved for each output.
Val counterAfter(Val counter, Val outputs);

/// The quantiles `uniform` of a standard normal value between -2 and 2.
Val normalWithinTwo(Val uniform);
/// The quantiles `uniform` for the parameters mean, deviation, minimum and maximum, in their type.
Val truncatedNormalOf(Val uniform, ArrayRef<Val> parameters);

} // namespace lathe::tf
