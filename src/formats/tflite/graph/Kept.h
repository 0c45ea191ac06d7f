// The operators of a TFLite source that are written as they were: custom ones, and kept ones.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe::tflite::origin {
struct GridT;
} // namespace lathe::tflite::origin

namespace lathe::tflite::writer {

/// Makes each kept op a custom op of its operator's operands.
void selectKeptOperators(mlir::ModuleOp program);

/// Whether `op` is such an op, and its results have only sizes that its operands have.
bool isSizedByOperands(mlir::Operation *op);

/// Gives the operators of those ops their codes, once no fusion is left that might change them.
void revealKeptOperators(Subgraph &graph);

/// What the source had for a custom op's operand, or for a result, counted on from the operands.
Quantization sourceQuantization(mlir::Operation *op, size_t position);
/// None for a grid that is null or malformed.
Quantization quantizationIn(const origin::GridT *grid);

} // namespace lathe::tflite::writer
