// Where the float64 values of a program come from, which tells what float32 would lose of them.
#pragma once

#include "passes/legalize/Ranges.h"

namespace lathe {

enum class Origin : uint8_t {
  Float32,
  /// Of a wide type, but proved to fit in float32, as sizes and counts are.
  SmallIntegers,
  /// Or any number that was added to a large constant.
  WideIntegers,
  Input
};

class Origins {
public:
  Origins(mlir::Operation *program, Ranges &ranges);

  /// That of the operands that are float64 or complex128, and no constants. One with the digits of
  /// float32 makes those of integers count for nothing.
  Origin ofOperands(mlir::Operation *op) const;

private:
  void raise(mlir::Value value, Origin origin);
  void follow(mlir::OpOperand &use);

  llvm::DenseMap<mlir::Value, Origin> origins;
  SmallVector<mlir::Value> raised;
};

} // namespace lathe
