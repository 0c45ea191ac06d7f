// The checks that keep arithmetic on sizes from overflowing, and formulas from growing without end.
#pragma once

#include "support/LLVM.h"

namespace lathe {

/// Sizes are int32 at run time.
constexpr int64_t kMaxSize = std::numeric_limits<int32_t>::max();

/// Whether a type may have `shape`, in which sizes may be kUnknown.
bool isWithinLimits(IntsRef shape);
/// Refuses any other shape, and names the limit.
void requireWithinLimits(IntsRef shape);

/// Refuses an amount, such as a padding, that is further from zero than any size.
void requireAmount(int64_t amount, StringRef what);

/// Refuses a formula that needs ops of its own for each of too many `things`.
void requireFewToUnroll(int64_t count, StringRef things);

} // namespace lathe
