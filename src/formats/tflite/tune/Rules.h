// Rewrites that suit XNNPACK's kernels. Small tensors keep the form with the fewest operators.
#pragma once

#include "ir/build/Val.h"

namespace lathe::tflite {

/// Makes a depthwise filter that is too large for XNNPACK's kernels into a sum of smaller ones.
Replacement splitDepthwise(mlir::Operation *op);

/// Makes a strided transposed convolution into one convolution for each place in a block.
Replacement splitTransposed(mlir::Operation *op);

/// Makes the pixels within a stride into channels, for an int8 convolution of few channels.
Replacement foldStrides(mlir::Operation *op);

/// Makes a strided slice, which XNNPACK does not take, of reshapes and plain slices.
Replacement unstrideSlices(mlir::Operation *op);

/// Spells other ops that XNNPACK would leave to LiteRT's own kernels in ops that it takes.
Replacement stayDelegated(mlir::Operation *op);

} // namespace lathe::tflite
