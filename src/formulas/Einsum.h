#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Einstein summation as NumPy spells it, over any number of operands, which are joined from the
/// left. Without "->" the result has the ellipsis, and then the letters that stand once, in order.
Val einsum(StringRef equation, ArrayRef<Val> operands);

/// NumPy's matmul, which also takes vectors.
Val product(Val a, Val b);

} // namespace lathe
