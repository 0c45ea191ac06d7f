// How an op computes a part of its result from parts of its operands.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Some elements of a tensor: for each axis the positions in rising order, or none for all of them.
struct Part : SmallVector<Ints, 4> {
  /// Longer lists of positions are not kept, which bounds the time spent on an op.
  static constexpr int64_t kMostPositions = 4096;

  /// All of `x`.
  explicit Part(Val x) : SmallVector(x.rank()), shape(x.shape()) {}

  /// Makes it `positions` along `axis`, which may repeat and be in any order.
  void set(int64_t axis, Ints positions);
  bool isWhole() const;
  /// The share of the elements that it holds.
  double share() const;

  Ints shape;
};

struct Narrowing {
  /// At least what was asked for.
  Part result;
  SmallVector<Part, 2> operands;
  /// Emits the part of the result from those of the operands.
  std::function<Val(ArrayRef<Val>)> emit;
};

/// How `op`, which has one result, gives `wanted`. Nothing if it needs all of its operands.
std::optional<Narrowing> narrow(mlir::Operation *op, const Part &wanted);

/// Where each of `positions` stands in the sorted list `within`.
Ints placesAmong(IntsRef positions, IntsRef within);

/// The greatest step on which all of the sorted `positions` lie.
int64_t commonStep(IntsRef positions);

} // namespace lathe
