#pragma once

#include "ir/Program.h"
#include "llvm/ADT/StringMap.h"

namespace lathe {

/// Runs programs with the ops' reference kernels. Variables keep their values between calls.
class Interpreter {
public:
  explicit Interpreter(mlir::ModuleOp program);

  /// `inputs` are in the function's order, and must fit its types.
  Tensors call(Function function, ArrayRef<Tensor> inputs);

  /// If set, sees each value that an op computes, as often as it is computed.
  std::function<void(mlir::Value, const Tensor &)> observer;
  /// If set, runs the ops that have no kernel, such as collectives.
  std::function<Tensors(mlir::Operation *, ArrayRef<Tensor>)> runOther;

private:
  Tensors runBlock(mlir::Block &block, ArrayRef<Tensor> arguments);
  Tensors runOp(mlir::Operation *op, ArrayRef<Tensor> operands);

  llvm::StringMap<Tensor> variables;
  llvm::DenseMap<mlir::Value, Tensor> live;
  /// The values that nothing needs after an op.
  llvm::DenseMap<mlir::Operation *, SmallVector<mlir::Value, 2>> releases;
};

} // namespace lathe
