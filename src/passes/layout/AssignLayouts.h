#pragma once

#include "passes/layout/ChooseOrders.h"

namespace lathe {

/// Joins a transpose with a reshape that only moves axes of size 1, and takes sizes from before a
/// transpose, so that none stays for their sake.
Replacement mergeTransposes(mlir::Operation *op);

/// Has each op under `root` work in the order of axes that leaves the fewest bytes to transpose.
/// Returns whether any op changed.
bool assignLayouts(mlir::Operation *root);

/// The same for a writer that joins transposes with those that its `rules` impose. The ops that
/// they name stay as they are written.
bool imposeLayouts(mlir::Operation *root, const LayoutRules &rules);

} // namespace lathe
