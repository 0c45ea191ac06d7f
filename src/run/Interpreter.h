#pragma once

#include "ir/dialect/Program.h"
#include "llvm/ADT/StringMap.h"

namespace lathe {

struct Filter;

/// Runs programs with the ops' reference kernels. Variables keep their values between calls.
/// Copies may run on other threads at once. They share the weights that they have computed.
class Interpreter {
public:
  /// If it `isRough`, layers that run again may take kernels that are faster and less exact.
  explicit Interpreter(mlir::ModuleOp program, bool isRough = false);

  /// `inputs` are in the function's order, and must fit its types.
  Tensors call(Function function, ArrayRef<Tensor> inputs);

  /// The same op by op: `begin`, a `step` for each op but the last, and `end`.
  void begin(Function function, ArrayRef<Tensor> inputs);
  void step(mlir::Operation &op);
  Tensors end(Function function);
  /// What `value` holds between steps.
  Tensor &valueOf(mlir::Value value) { return live[value]; }

  using Ops = llvm::iterator_range<mlir::Block::iterator>;
  /// Computes the weights among `ops` for all copies, none of which may be running.
  void holdWeights(Ops ops);
  /// Lets them go again. A copy that has yet to read one keeps it.
  void dropWeights(Ops ops);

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
  Tensor weightOf(mlir::Operation *op);
  const Filter *filterOf(mlir::Operation *layer);
  Tensors compute(mlir::Operation *op, Tensors operands);

  std::shared_ptr<Plan> plan;
  llvm::StringMap<Tensor> variables;
  llvm::DenseMap<mlir::Value, Tensor> live;
};

} // namespace lathe
