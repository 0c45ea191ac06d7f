#pragma once

#include "tensor/Tensor.h"
#include "tensor/kernels/TunedKernels.h"

namespace lathe {

/// The products of the matrices in the last two axes of `a` and `b`, which have one type and the
/// same leading sizes, plus a `bias` for each column if there is one. Narrow floats accumulate in
/// float32, and integers wrap.
Tensor matrixProduct(const Tensor &a, const Tensor &b, const Tensor &bias = {});

/// The type in which products of `dtype` are summed.
DType productType(DType dtype);

/// Left matrices whose rows lie anywhere in a resident tensor, as the patches of an image do. Row i
/// of matrix m is the `runs` behind the element `matrices[m] + rows[i]` of `source`.
struct Patches {
  Tensor source;
  std::vector<int64_t> matrices, rows;
  std::vector<TunedKernels::Run> runs;
};

/// The distance of each index into `shape` from the first, in row-major order.
std::vector<int64_t> offsetsOf(IntsRef shape, IntsRef steps);

/// Sets each matrix of `out` to the product of one of `a` and one of `b`, plus a row of `bias`.
/// `out` and `b` have rank 3, the rows of `out` and `bias` are contiguous, and all have one
/// `productType`. A float32 `b` may also be in panels: (matrix, panel, row, column of a tile).
void multiply(const Tensor &out, const Patches &a, const Tensor &b, const Tensor &bias);

} // namespace lathe
