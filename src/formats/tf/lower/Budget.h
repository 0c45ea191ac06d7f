#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::tf {

/// Bounds the work of lowering a module. Loops are lowered several times, or unrolled, and
/// recursion is followed, so that work is known only as it is done.
class Budget {
public:
  /// Refuses at once a module whose plain calls already make it too large.
  explicit Budget(mlir::ModuleOp module);

  /// Counts ops of the module as they are lowered. Refuses past the limits.
  void spend(int64_t weight);
  /// The same for ops that the module does not show, as those of an XlaCallModule.
  void spendOnHidden(int64_t weight);

  /// The latest op that could not be lowered. Such a one makes each loop around it start afresh.
  mlir::Operation *failed = nullptr;
  /// How often a failure has made a loop start afresh, within the present outermost loop.
  int64_t freshStarts = 0;

private:
  int64_t allowed, spent = 0;
};

} // namespace lathe::tf
