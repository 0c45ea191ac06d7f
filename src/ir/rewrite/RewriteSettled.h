#pragma once

#include "ir/rewrite/Rewrite.h"

namespace lathe {

/// `rewrite` for a program that the last sweep left as it was. Nothing in it can fold or simplify,
/// so up to the first replacement only `rule` looks at the ops.
bool rewriteSettled(mlir::Operation *root, Rule rule);

/// `rewrite` for a program whose shapes have just been inferred.
bool rewriteTyped(mlir::Operation *root, Rule rule);

} // namespace lathe
