// Indices as NumPy, ONNX and PyTorch have them: a negative one counts from the back.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Whether `x` is seen to come from a search or a range, so that it holds int32s from 0 up.
bool holdsPlaces(Val x);
/// Indices into `size` elements, counted from the front.
Val fromFront(Val indices, const Size &size);
/// Rows of indices, from one tensor for each of their columns, which broadcast to `shape`.
Val asRows(Vals columns, const Sizes &shape);

/// `indices` has the rank of `x`, and says for each element where to look along `axis`. Along the
/// other axes it may cover only the start of `x`.
Val gatherElements(Val x, Val indices, int64_t axis);
/// The places of those elements, as rows for a scatter.
Val elementRows(Val x, Val indices, int64_t axis);

} // namespace lathe
