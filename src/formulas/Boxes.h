// Boxes are rows of two opposite corners.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// Marks a `suppress_boxes` whose source takes equal scores as they come off a heap, and so in no
/// defined order.
constexpr StringRef kTiesByHeap = "lathe.ties_by_heap";

/// Non-maximum suppression as a loop that keeps the best box, and lowers the scores of those that
/// overlap it if `sigma` is above 0. An overlap that reaches `bound` drops a box, and of equal
/// scores the first wins. It gives indices and scores, both padded to `count`, and how many are
/// real.
Vals suppressSoftly(Val boxes, Val scores, Val count, Val bound, Val minScore, Val sigma);

/// What `op` gives, padded to a length that is static if the number of boxes is, and how many are
/// real.
Vals suppressPadded(SuppressBoxesOp op);

/// The indices that are kept, where overlaps[i, j] above `maxOverlap` drops i once j is kept.
Val suppressByOverlaps(Val overlaps, Val scores, const Size &count, Val maxOverlap, Val minScore);

/// Suppresses within each class of each image, and then takes each image's `total` best boxes.
/// `boxes` is [batch, count, classes or 1, 4] and `scores` [batch, count, classes]. It gives boxes,
/// scores and classes, padded with zeros, and how many are real.
Vals suppressByClass(Val boxes, Val scores, const Size &perClass, const Size &total, Val maxOverlap,
                     Val minScore, bool clips);

} // namespace lathe
