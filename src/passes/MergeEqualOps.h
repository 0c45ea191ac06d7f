#pragma once

#include "passes/Passes.h"

namespace lathe {

/// `mergeEqualOps` straight after a sweep, which has brought each type up to date. Only a program
/// with symbols then needs its shapes inferred again.
void mergeEqualOpsAfterSweep(mlir::Operation *root);

} // namespace lathe
