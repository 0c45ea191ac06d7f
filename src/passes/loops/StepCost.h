// What it costs to copy a loop's body.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// The ops that a loop may become to save its overhead, and to make shapes or weights static.
constexpr int64_t kMaxOpsForSpeed = 256, kMaxOpsForShapes = 20'000;
/// The weights that all copies may read, in a loop's body, and where they do away with the loop.
constexpr int64_t kMaxBytesInBody = 256 << 10, kMaxBytesUnrolled = 1 << 20;
/// How far weights may be from a constant, by ops that unpack them.
constexpr int64_t kMaxOpsOfWeights = 4;

struct StepCost {
  explicit StepCost(WhileOp loop);

  /// How many copies of the body are still no slower than one. XNNPACK keeps its own arrangement
  /// of the weights for each product, and all of those must fit the processor's cache.
  int64_t mostCopies(int64_t maxWeightBytes) const;

  int64_t ops = 0, weightBytes = 0;
  double work = 0;
  bool hasRegions = false, isSeeded = false;
};

} // namespace lathe
