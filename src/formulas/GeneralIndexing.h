// XLA's gather, scatter and pad. Each refuses axes that do not fit its operands.
#pragma once

#include "formulas/Merge.h"

namespace lathe {

/// Refuses `axes` unless they are distinct and below `rank`.
void requireAxes(IntsRef axes, int64_t rank, StringRef what);

/// `x`, whose axes have `labels`, with the axes `wanted`. One that it lacks gets the size 1, and
/// one that is not wanted must have it.
Val arrange(Val x, IntsRef labels, IntsRef wanted);

/// Integers as int32. One that does not fit stays outside every tensor, on the same side.
Val asPositions(Val indices);

/// The start nearest to `start` from which `count` elements lie within `size`.
Size clampStart(const Size &start, const Size &count, const Size &size);

/// Puts `gaps` elements between each two, then `low` and `high` at the ends. A negative amount
/// cuts.
Val padAndSpread(Val x, Val fill, const Sizes &low, const Sizes &high, IntsRef gaps);

/// The dimension numbers of a gather, or of a scatter.
struct SliceAxes {
  /// offset_dims, or update_window_dims.
  Ints window;
  /// collapsed_slice_dims, or inserted_window_dims.
  Ints collapsed;
  /// start_index_map, or scatter_dims_to_operand_dims.
  Ints indexed;
  int64_t indexVector = 0;
  /// The batching dimensions of the operand, and of the indices.
  Ints operandBatch, indexBatch;
};

/// Each slice's start is clamped so that it fits.
Val gatherSlices(Val x, Val indices, const SliceAxes &axes, Sizes sizes);

/// A slice that does not fit is dropped whole. `distinct` promises that no place is met twice.
Vals scatterSlices(ArrayRef<Val> xs, Val indices, ArrayRef<Val> updates, const SliceAxes &axes,
                   const Merge &merge, bool distinct = false);

} // namespace lathe
