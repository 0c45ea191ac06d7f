// No layer gives a blob's size, or makes a blob of a size that it is told. So an unknown size is
// stood for by its ruler: a vector of ones, cut from a tensor that has the size. Its sum is the
// size, its running sum counts, and a product with it broadcasts.
#pragma once

#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {

/// Whether `op` computes from sizes and constants alone. Layers find their sizes themselves.
bool computesSizes(mlir::Operation *op);

/// Whether `x` is such a result, and no constant. No blob holds it.
bool isSize(Val x);

/// The same values as `x`, for which `isSize` holds, but computed from rulers.
Val measured(Val x, Ranges &ranges);

/// The float32 ruler of a size of `op`. Refuses one that does not follow from tensors' sizes.
Val rulerOf(const Dim &size, mlir::Operation *op);

/// The int32 vector 0, 1, ... of such a size, which may be static too.
Val countUpTo(const Dim &size, mlir::Operation *op);

/// `vector` along `axis` of a tensor of `rank` whose other sizes are 1.
inline Val along(Val vector, int64_t axis, int64_t rank) {
  return expandAxes(vector, otherAxes(axis, rank));
}

/// No blob is empty. So an input is long enough for each slice to hold something, which gives a
/// size such as that of x[1:-1] a formula.
void assumeSlicesHoldElements(Function function);

/// The tensors whose sizes `op` may have taken its own from.
Vals sourcesOfSizes(mlir::Operation *op);

} // namespace lathe::ncnn
