// Reductions over the slices that have the same id, and counting.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Combines the slices of `data` that have the same id, and drops those whose id is out of range.
/// An empty segment holds the combiner's identity, or for floats the finite value nearest to it.
Val combineSegments(Combiner combiner, Val data, Val ids, const Size &count);
/// One more than the greatest id, or zero if there is none.
Size segmentCount(Val ids);
/// How many of `ids` each segment has.
Val segmentSizes(Val ids, const Size &count, DType dtype = DType::I32);
/// A row for each segment, over its size or the root of that.
Val overSegmentSizes(Val sums, Val ids, bool byRoot);
/// The sums over the sizes, or over their roots. An empty segment gives zero.
Val segmentMeans(Val data, Val ids, const Size &count, bool byRoot);
/// Max or Min, for a vector of ids. An empty segment gives zero.
Val segmentExtremes(Combiner combiner, Val data, Val ids, const Size &count);

/// Counts along the last axis of a vector or matrix. Empty weights stand for ones.
Val binCounts(Val ids, const Size &bins, Val weights, bool isBinary);
/// The same for a vector of ids, each of which counts in its row among `height`.
Val binCountsByRow(Val ids, Val rows, const Size &height, const Size &bins, Val weights,
                   bool isBinary);
/// Counts in equal bins between the two `bounds`. A value outside counts for the nearest bin.
Val histogram(Val values, Val bounds, const Size &bins, DType dtype);

} // namespace lathe
