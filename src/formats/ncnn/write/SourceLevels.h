// A quantized source keeps its integers: its layers become ncnn's int8 layers, on its own grids.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe::ncnn {

/// Brings the convolutions and dense layers whose input and weights have up to 8 bits into the form
/// of Int8Layers.h, and the roundings between them into few layers. A program with little work in
/// such layers is left as it is, since floats repeat it exactly. Returns whether it was not.
bool keepSourceLevels(mlir::ModuleOp program);

/// Whether it has done so in the program of `op`.
bool hasSourceLevels(mlir::Operation *op);

} // namespace lathe::ncnn
