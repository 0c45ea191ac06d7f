// Layers that run many times, for which it pays to copy the weights to the order of their kernel.
#pragma once

#include "ir/dialect/Program.h"
#include "tensor/kernels/Convolution.h"

namespace lathe {

/// Whether `op` gives a weight. Folding leaves narrow weights narrow, so they count with the ops
/// that widen them.
bool isWeight(mlir::Operation *op);

/// Whether `op` gives a table of which lookups read a few rows, wherever they lie.
bool staysInPlace(mlir::Operation *op);

/// Whether `op` is a float32 convolution or dense layer with weights of its own, and more than a
/// row or two to multiply by them.
bool isPackable(mlir::Operation *op);

/// Whether such a layer has a kernel that is faster, and less exact.
bool hasRoughKernel(mlir::Operation *op);

Filter packedFilter(mlir::Operation *op, const Tensor &weights, bool isRough);

/// `bias` may be null.
Tensor runPacked(mlir::Operation *op, const Tensor &x, const Filter &filter, const Tensor &bias);

} // namespace lathe
