// XLA's counter-based generators, bit for bit. All arithmetic is on 32-bit words.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

enum class BitGenerator : uint8_t { ThreeFry, Philox };

/// The next state, and integers of `dtype` and `shape`. The state is a key and a counter in two
/// uint64, or for Philox in three.
Vals randomBits(BitGenerator generator, Val state, DType dtype, const Sizes &shape);

/// Two standard normal values from each pair of uniform ones, along a new `axis`.
Val boxMuller(Val first, Val second, int64_t axis);

/// XLA's floats from a state of ThreeFry: uniform in [0, 1), and standard normal.
Val threeFryFractions(Val state, DType dtype, const Sizes &shape);
Val threeFryNormals(Val state, DType dtype, const Sizes &shape);

} // namespace lathe
