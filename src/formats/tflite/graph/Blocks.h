// Weights of four bits, with a scale for each block of a row. In a program they are
// reshape(dequantize(levels [rows, blocks, size], scales [rows, blocks, 1], zero points)).
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe::tflite::writer {

/// Makes builtins of the dense layers and gathers that read such weights. The levels are the second
/// operand, and the scales an extra last one.
void selectBlockKernels(mlir::ModuleOp program);

/// Packs the levels of the other blocks, which operators widen to floats at each call.
void packWidenedBlocks(Subgraph &graph);

/// Packs the levels of the builtins, and moves the scales into their quantization. Nothing may
/// prune the subgraph afterwards, since no operator names the scales.
void packBlocks(Subgraph &graph);

} // namespace lathe::tflite::writer
