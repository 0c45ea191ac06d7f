#pragma once

#include "ir/dialect/Ops.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe {

/// Does float16, bfloat16 and float64 arithmetic in float32, and records that as an assumption.
///
/// Those types stay on inputs, outputs, variables and the values that regions yield, and on ops
/// that only move such values. A 16-bit result is rounded where the source casts to its type, and
/// before an op that a last bit could tip, such as a comparison or a floor.
void computeInFloat32(mlir::ModuleOp program);

/// Whether a last bit of an operand could tip the result.
bool isDiscontinuous(mlir::Operation *op);

/// Whether `op` computes nothing from the elements of its operands.
bool onlyMovesElements(mlir::Operation *op);

} // namespace lathe
