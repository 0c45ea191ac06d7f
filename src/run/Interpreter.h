#pragma once

#include "ir/dialect/Program.h"
#include "llvm/ADT/StringMap.h"

namespace lathe {

/// Runs programs with the ops' reference kernels. Variables keep their values between calls.
/// Copies may run on other threads at once. They share the weights that they have computed.
class Interpreter {
public:
  explicit Interpreter(mlir::ModuleOp program);

  /// `inputs` are in the function's order, and must fit its types.
  Tensors call(Function function, ArrayRef<Tensor> inputs);

  /// Runs one op of a function, for a caller that goes through it op by op.
  void step(mlir::Operation &op);
  /// What `value` holds between steps. The caller sets the arguments with it.
  Tensor &valueOf(mlir::Value value) { return live[value]; }

  /// If set, sees each value that an op computes, as often as it is computed.
  std::function<void(mlir::Value, const Tensor &)> observer;
  /// If set, runs the ops that have no kernel, such as collectives.
  std::function<Tensors(mlir::Operation *, ArrayRef<Tensor>)> runOther;

private:
  struct Plan;

  Tensors runBlock(mlir::Block &block, Tensors arguments);
  Tensors takeOperands(mlir::Operation &op);
  void release(mlir::Operation &op);
  Tensors runOp(mlir::Operation *op, Tensors operands);
  Tensors compute(mlir::Operation *op, Tensors operands);

  std::shared_ptr<Plan> plan;
  llvm::StringMap<Tensor> variables;
  llvm::DenseMap<mlir::Value, Tensor> live;
};

} // namespace lathe
