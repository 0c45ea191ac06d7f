#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The products of the matrices in the last two axes of `a` and `b`, which have one type and the
/// same leading sizes, plus a `bias` for each column if there is one. Narrow floats accumulate in
/// float32, and integers wrap.
Tensor matrixProduct(const Tensor &a, const Tensor &b, const Tensor &bias = {});

/// The type in which products of `dtype` are summed.
DType productType(DType dtype);

/// Gives `count` rows from `top` on of one of the left matrices. It must not throw.
using RowSource = function_ref<Tensor(int64_t matrix, int64_t top, int64_t count)>;

/// Adds to each matrix of `out` the product of one whose rows are made on demand and one of `b`.
/// `out` and `b` have rank 3, the rows of `out` are contiguous, and all have a `productType`.
void addProducts(const Tensor &out, RowSource a, const Tensor &b);

} // namespace lathe
