// The integers in a loop that change by the same amount in each step.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// `first` + `slope` * step. Nothing is known of it if `first` is unknown.
struct Progression {
  Dim first;
  int64_t slope = 0;

  Dim at(const Dim &step) const { return first + step * slope; }
};

class Progressions {
public:
  explicit Progressions(WhileOp loop);

  /// What is added in each step to the loop's value in `slot`, if that is a counter.
  std::optional<int64_t> incrementOf(unsigned slot) const;
  /// One for each element of a short integer tensor, and none for any other.
  SmallVector<Progression> of(Val value) const;
  bool isNeverNegative(const Progression &x) const;

  /// The number of steps, if the condition only compares counters with bounds. It is positive if
  /// it is static, and may be negative otherwise.
  Dim count;

private:
  void follow(mlir::Block &block);
  SmallVector<Progression> compute(mlir::Operation *op) const;
  Progression combine(Binary function, const Progression &a, const Progression &b) const;
  Dim countSteps() const;

  mutable WhileOp loop;
  llvm::DenseMap<mlir::Value, SmallVector<Progression>> known;
};

} // namespace lathe
