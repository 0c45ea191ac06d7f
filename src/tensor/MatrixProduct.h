#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The products of the matrices in the last two axes of `a` and `b`, which have one type and the
/// same leading sizes. Narrow floats accumulate in float32, and integers wrap.
Tensor matrixProduct(const Tensor &a, const Tensor &b);

} // namespace lathe
