#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// A rule for `rewrite`. It moves into a convolution's window the zero padding before it, the crop
/// after it, and the space_to_batch and batch_to_space around it that stand for a dilation.
Replacement fuseWindows(mlir::Operation *op);

} // namespace lathe
