#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Whether each row's target is among its `count` best scores. A target out of range, or a row that
/// is not all finite, gives false.
Val isInTop(Val scores, Val targets, const Operand &count);
/// For each of `values`, the int32 count of the elements of its sorted row that come before it.
/// Both are matrices, and `comesBefore` is Less or LessEqual.
Val insertionPoints(Val rows, Val values, Binary comesBefore);
/// Like `unique`, for the slices along `axis`.
Vals uniqueSlices(Val x, int64_t axis);

} // namespace lathe
