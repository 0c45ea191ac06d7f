// The common reductions of float32 tensors, in vectors.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The sums of a float32 tensor over `axes`, which stay with a size of 1. They are taken in
/// float64, and then divided by `divisor`.
Tensor sumFloats(const Tensor &x, IntsRef axes, int64_t divisor = 1);

/// The least and greatest of some values, which must not be empty. With a NaN, both are NaN.
std::pair<float, float> endsOf(ArrayRef<float> values);

/// One of those for each run of `length` elements of a dense tensor.
Tensor extremeFloats(const Tensor &x, int64_t length, bool isGreatest);

} // namespace lathe
