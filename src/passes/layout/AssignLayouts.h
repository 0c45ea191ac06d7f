#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Joins a transpose with a reshape that only moves axes of size 1, and takes sizes from before a
/// transpose, so that none stays for their sake.
Replacement mergeTransposes(mlir::Operation *op);

/// Has each op under `root` work in the order of axes that leaves the fewest bytes to transpose.
/// Returns whether any op changed.
bool assignLayouts(mlir::Operation *root);

} // namespace lathe
