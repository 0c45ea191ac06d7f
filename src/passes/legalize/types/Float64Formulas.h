#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// `function` of a float64, where the op's own decomposition is only as precise as float32, and
/// otherwise null. It relies on exact exponentials, logarithms and sines.
Val float64Formula(Unary function, Val x);

} // namespace lathe
