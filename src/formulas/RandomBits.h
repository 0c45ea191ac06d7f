// XLA's counter-based generators, bit for bit. All arithmetic is on 32-bit words.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

enum class BitGenerator : uint8_t { ThreeFry, Philox };

/// The next state, and integers of `dtype` and `shape`. The state is a key and a counter in two
/// uint64, or for Philox in three.
Vals randomBits(BitGenerator generator, Val state, DType dtype, const Sizes &shape);

} // namespace lathe
