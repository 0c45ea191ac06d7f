// Which ops and values are needed, through loops and branches.
#pragma once

#include "mlir/IR/Operation.h"
#include "support/LLVM.h"

namespace lathe {

/// A value of a loop that serves only to compute its own next value is not needed.
class Liveness {
public:
  /// Marks `op` as needed, and all that it needs.
  void mark(mlir::Operation *op);
  bool contains(mlir::Value value) const { return values.contains(value); }

  /// Erases from `block` the ops, and the results of loops and branches, that are not marked.
  void eraseOthers(mlir::Block &block);

private:
  void addOp(mlir::Operation *op);
  void add(mlir::Value value);
  void followSlot(mlir::Operation *op, unsigned index);
  void trim(mlir::Operation *op);

  llvm::DenseSet<mlir::Operation *> ops;
  llvm::DenseSet<mlir::Value> values;
  SmallVector<mlir::Value> pending;
};

} // namespace lathe
