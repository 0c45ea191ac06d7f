#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Not every runtime can fail a call, so where `isMisused`, the output `name` becomes what no model
/// gives by chance: NaN, or the extreme of its integers. A bool output is refused.
Val spoiled(Val y, Val isMisused, StringRef name);

} // namespace lathe
