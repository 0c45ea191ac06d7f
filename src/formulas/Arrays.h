// Array functions that several formats define alike.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// The elements as a vector.
Val flatten(Val x);
/// start, start + step, ... up to but without `limit`.
Val arange(Val start, Val limit, Val step);
/// `axis` is a position in the result. An index out of range gives only `off`.
Val oneHot(Val indices, const Size &depth, Val on, Val off, int64_t axis);
/// Reverses the first lengths[i] elements along `axis`, where i runs along `batchAxis`.
Val reverseSequence(Val x, Val lengths, int64_t axis, int64_t batchAxis);
/// The int32 count of the true elements along the last axis.
Val countTrue(Val mask);
/// For each element, the int32 number of the sorted `boundaries` that are not above it.
Val bucketize(Val x, Val boundaries);
/// The shape that two shape vectors broadcast to.
Val broadcastShapes(Val a, Val b);

/// `indices` is [n, rank], [n] or a scalar, and `values` is [n] or a scalar.
Val sparseToDense(Val indices, const Sizes &shape, Val values, Val fill);
/// Draws int32 [batch, count] from the classes of `logits`, given `uniform` of that shape.
Val sampleClasses(Val logits, Val uniform);

/// The grid that `fakeQuantize` rounds to.
struct NudgedGrid {
  NudgedGrid(Val low, Val high, int64_t bits, bool narrow);

  int64_t first, last;
  Val isEmpty, scale, inverse, zeroPoint, least, most;
};
/// Rounds to the grid of `bits`-bit integers over a range, nudged so that zero lies on it.
/// `low` and `high` are scalars, or vectors along the last axis.
Val fakeQuantize(Val x, Val low, Val high, int64_t bits, bool narrow);

/// `x` with `fill` after it, up to `count` rows.
Val padRows(Val x, const Size &count, double fill = 0);

/// Like `scan`, for the logarithm of the sum of exponentials.
Val scanLogSumExp(Val x, int64_t axis, bool exclusive, bool backwards);

} // namespace lathe
