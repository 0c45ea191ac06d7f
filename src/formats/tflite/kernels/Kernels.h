// Which builtin computes an op.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "ir/dialect/Ops.h"

namespace lathe::tflite::writer {

/// The element type that `op` works on.
DType dataTypeOf(mlir::Operation *op);

/// The builtin for `op`'s kind and element type. Routes.h deals with attributes that it lacks.
std::optional<Code> kernelFor(mlir::Operation *op);
/// The one that would compute `op` on quantized tensors, if its row has an integer form.
std::optional<Code> integerKernelFor(mlir::Operation *op);

/// Emits a kernel, with default options, that no op of the dialect stands for: one with another
/// meaning on some values, or with other operands.
Vals builtin(Code code, ArrayRef<Val> inputs, ArrayRef<Spec> results);
/// The same with one result, of the shape that the inputs broadcast to.
Val pointwiseBuiltin(Code code, ArrayRef<Val> inputs, DType result);
/// The kernel of an op that `builtin` emitted.
std::optional<Code> builtinCodeOf(mlir::Operation *op);

/// The parameters of a quantize or dequantize op, if a TFLite tensor can hold them.
Quantization quantizationOf(mlir::Operation *op);

} // namespace lathe::tflite::writer
