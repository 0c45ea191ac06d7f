#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The sums of a float32 tensor over `axes`, which stay with a size of 1. They are taken in float64,
/// and then divided by `divisor`.
Tensor sumFloats(const Tensor &x, IntsRef axes, int64_t divisor = 1);

} // namespace lathe
