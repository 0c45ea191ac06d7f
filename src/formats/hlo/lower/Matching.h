// For telling how the source computes a value. Each function takes a null value too.
#pragma once

#include "ir/dialect/Dialect.h"
#include "mlir/IR/Value.h"
#include "support/LLVM.h"

namespace lathe::hlo {

/// "add" for stablehlo.add, and nothing for an op of another dialect.
StringRef stablehloName(mlir::Operation *op);

/// The `stablehloName` of the op that defines `value`.
StringRef producerOf(mlir::Value value);

/// Operand `index` of the op `name` that defines `value`, or null.
mlir::Value operandOf(mlir::Value value, StringRef name, unsigned index);

/// Whether `value` is a ranked tensor of floats that have a DType.
bool isReal(mlir::Value value);

/// The number in all elements of `value`, if it is a float constant that is only spread, converted
/// or subtracted from another.
std::optional<double> scalarValue(mlir::Value value);

/// What a body on two scalars does with them, if that is all it does.
std::optional<Combiner> combinerOf(mlir::Block &body);

} // namespace lathe::hlo
