#pragma once

#include "ir/build/Build.h"

namespace lathe::hlo {

/// `function` of a float64, where the op's own decomposition is only as precise as float32, and
/// otherwise null. It relies on XLA's erf, expm1 and log1p.
Val float64Formula(Unary function, Val x);

} // namespace lathe::hlo
