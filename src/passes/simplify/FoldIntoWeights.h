#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// A rule for `rewrite`. It folds constant scales and shifts of channels into the convolution or
/// dense layer beside them, and shortens chains of them, as a batch norm leaves.
Replacement foldIntoWeights(mlir::Operation *op);

} // namespace lathe
