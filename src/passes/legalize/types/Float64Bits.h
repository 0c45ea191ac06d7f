// Float64 arithmetic on the int64 that holds its bits, rounded as IEEE 754 says.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// A comparison, or a test for NaN or infinity, of the float64 operands as they are. Null for any
/// other op.
Val testedByBits(mlir::Operation *op);

bool isPeriodic(mlir::Operation *op);

/// Each op costs dozens of integer ops, so this is for what ratios cannot do.
class Float64Bits {
public:
  /// Emits the results of `op`, if all the float64 that it depends on can be computed this way. It
  /// may emit ops that nothing uses, which must stay until it is gone.
  Replacement replace(mlir::Operation *op);

  /// Says that `near` takes the place of `original`, though their last bits may differ.
  void noteStandIn(Val near, Val original);

private:
  /// Each gives bits in place of float64, or nothing if it cannot. `depth` counts the ops passed.
  Val valueOf(Val x, int depth);
  Replacement operandsOf(mlir::Operation *op, int depth);
  Replacement resultsOf(mlir::Operation *op, int depth);
  /// Makes all that flows into a result of a loop or a condition exact, if it can.
  bool carryExactly(mlir::OpResult result, int depth);

  llvm::DenseMap<mlir::Value, Val> originals;
  llvm::DenseMap<mlir::Operation *, Replacement> known;
  llvm::DenseSet<mlir::Value> carried;
  /// Then `known` may rest on a carried value that is not exact.
  bool hasFailedInFlow = false;
};

} // namespace lathe
