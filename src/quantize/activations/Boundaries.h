// Integers in place of floats where values enter and leave functions, regions and variables.
#pragma once

#include "ir/dialect/Program.h"
#include "quantize/activations/Grid.h"

namespace lathe::quant {

/// The first op that can read `x`.
mlir::Operation *firstAfter(Val x);

/// Makes `x`, which no kernel writes, hold levels of `grid`. Its readers get their reals.
void receiveStored(Val x, const Grid &grid);
/// Makes `use` read levels of `grid`.
void sendStored(mlir::OpOperand &use, const Grid &grid);

/// Does both to a result of a loop or a condition, and to all that flows into it.
void carryStored(mlir::Operation *op, unsigned position, const Grid &grid);
/// Does both to a variable, and to the ops that read and assign it.
void holdStored(mlir::Operation *variable, ArrayRef<mlir::Operation *> accesses, const Grid &grid);

/// Drops each quantize op that undoes a dequantize op, and each test of levels for NaN.
void dropIdleOps(Function function);

} // namespace lathe::quant
