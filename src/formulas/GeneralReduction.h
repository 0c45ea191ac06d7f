// XLA's reductions and sort, with any function of elements. A Merge must be associative.
#pragma once

#include "formulas/Merge.h"

namespace lathe {

/// Whether `init` is a constant that `combiner` leaves every value unchanged with.
bool isNeutral(Val init, Combiner combiner);

Vals reduceWith(ArrayRef<Val> xs, ArrayRef<Val> inits, IntsRef axes, const Merge &merge);

/// Windows over all axes of a tensor. Padding may be negative.
struct Windows {
  Sizes extent, low, high;
  Ints strides, baseDilations, dilations;
};

/// Padding and the holes of a base dilation hold the scalars `inits`.
Vals reduceWindows(ArrayRef<Val> xs, ArrayRef<Val> inits, const Windows &windows,
                   const Merge &merge);

/// Merges each element of `source` into the place of the element of `x` that its window chooses.
/// `keepsEarlier` chooses between two.
Val selectAndScatter(Val x, Val source, Val init, const Windows &windows,
                     function_ref<Val(Val, Val)> keepsEarlier, const Merge &merge);

/// Sorts `xs` together along their last axis, and keeps the order of equal elements.
Vals sortWith(ArrayRef<Val> xs, function_ref<Val(ArrayRef<Val>, ArrayRef<Val>)> isLess);

} // namespace lathe
