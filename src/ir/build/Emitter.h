#pragma once

#include "ir/build/Val.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/IRMapping.h"

namespace lathe {

/// While it lives, says where the functions of Build.h put their ops, and with which location.
/// Emitters nest, and the innermost one of a thread is the current one.
class Emitter {
public:
  /// Emits before `op`, with its location.
  explicit Emitter(mlir::Operation *op);
  /// Emits at the end of `block`.
  Emitter(mlir::Block *block, mlir::Location location);
  /// Emits where the current one does, with another location.
  explicit Emitter(mlir::Location location);
  Emitter(const Emitter &) = delete;
  ~Emitter();

  static Emitter &current();
  mlir::MLIRContext *context() const { return location.getContext(); }

  /// Inserts the computation in `state`, infers its types, and folds or simplifies it if it can.
  Vals finish(mlir::OperationState &state);

  mlir::OpBuilder builder;
  mlir::Location location;

private:
  Emitter *outer;
};

/// Emits a computation from the arguments of its generated `build`, less the result types.
template <typename Op, typename... Args> Vals emitAll(unsigned results, Args &&...args) {
  Emitter &emitter = Emitter::current();
  mlir::OperationState state(emitter.location, Op::getOperationName());
  SmallVector<mlir::Type, 2> types(results, emitter.builder.getNoneType());
  Op::build(emitter.builder, state, mlir::TypeRange(types), std::forward<Args>(args)...);
  return emitter.finish(state);
}
template <typename Op, typename... Args> Val emit(Args &&...args) {
  return emitAll<Op>(1, std::forward<Args>(args)...).front();
}

/// Emits `op` again over other operands, whose shapes and types may differ. Values from outside
/// its regions are looked up in `mapping`.
Vals reemit(mlir::Operation *op, ArrayRef<Val> operands, const mlir::IRMapping &mapping = {});

/// Emits the ops of `block` again for these arguments, and returns what it yields.
Vals reemit(mlir::Block &block, ArrayRef<Val> arguments, const mlir::IRMapping &mapping = {});

/// Emits a pointwise op or one that has `rearranged`, as that method says.
Replacement reemit(mlir::Operation *op, ArrayRef<Val> data, const struct AxisMap &map);

} // namespace lathe
