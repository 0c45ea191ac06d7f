// Where the float64 values of a program come from, which tells what float32 would lose of them.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

enum class Origin : uint8_t { Float32, WideIntegers, Input };

class Origins {
public:
  explicit Origins(mlir::Operation *program);

  /// The least and the greatest among the operands that are float64 or complex128, and no
  /// constants.
  std::pair<Origin, Origin> ofOperands(mlir::Operation *op) const;

private:
  void raise(mlir::Value value, Origin origin);
  void follow(mlir::OpOperand &use);

  llvm::DenseMap<mlir::Value, Origin> origins;
  SmallVector<mlir::Value> raised;
};

} // namespace lathe
