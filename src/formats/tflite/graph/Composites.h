// The composite ops that stay one operator.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::tflite::writer {

/// Decomposes the composite ops that no kernel computes, so that all that are left are legal.
void selectCompositeKernels(mlir::ModuleOp program);

/// Whether `selectCompositeKernels` has made `variable` a variable tensor, which recurrent
/// operators update in place, and which needs no initializer.
bool isTensor(VariableOp variable);

/// The quantization with which an op takes integers, or none.
Quantization quantizationAt(mlir::OpOperand &use);

} // namespace lathe::tflite::writer
