#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// A rule for `rewrite` that finds activations, means, softmax and norms where they are spelled
/// out, and ends at `op`. It takes equal ops to be merged.
Replacement raise(mlir::Operation *op);

} // namespace lathe
