// The fused LSTM, RNN and SVDF operators, which update their state in place.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::tflite::writer {

/// Whether a kernel computes `op`, and there are variables to hold its state.
bool mayBeOneOperator(RecurrentOp op);
/// The recurrent ops that can be one operator, and the variables that can be their tensors.
llvm::DenseSet<mlir::Operation *> findInPlaceState(mlir::ModuleOp program);

Quantization quantizationFor(const RecurrentLayer &layer, StringRef role);

/// Has `op`, whose state starts from zero and of which only the outputs are read, stay one
/// operator. Its state is then a variable tensor that is cleared before each call.
void startAnew(RecurrentOp op);
bool startsAnew(mlir::Operation *op);

} // namespace lathe::tflite::writer
