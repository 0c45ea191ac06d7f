// Running a loop at compile time, as far as constants and shapes allow.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

class Rehearsal {
public:
  /// A value's type in one iteration, and its elements if they are known.
  struct Fact {
    Spec spec;
    Tensor tensor;
  };

  /// It computes only what the condition and the `watched` values in the loop depend on.
  explicit Rehearsal(WhileOp loop, mlir::ValueRange watched = {});

  /// Whether the body runs once more, or nothing if that cannot be told.
  std::optional<bool> goesOn();
  /// Runs to the end, while `afterBody` agrees in each iteration, and returns the trip count. It
  /// gives nothing if the condition is unknown or has effects, if an op refuses, or past a budget
  /// of work.
  std::optional<int64_t> finish(function_ref<bool()> afterBody = [] { return true; });

  /// For a value in the loop, as of the last iteration.
  Fact factOf(mlir::Value value) const;

private:
  bool run(mlir::Block &block);
  void compute(Computation op);

  WhileOp loop;
  llvm::DenseMap<mlir::Block *, SmallVector<Computation>> needed;
  std::vector<Fact> carried;
  llvm::DenseMap<mlir::Value, Fact> facts;
  int64_t work = 0;
};

} // namespace lathe
