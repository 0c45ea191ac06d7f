#pragma once

#include "passes/layout/Arrangement.h"

namespace lathe {

using Arrangements = llvm::DenseMap<mlir::Operation *, Arrangement>;

/// Where a runtime departs from the dialect's own order of axes.
struct LayoutRules {
  /// The arrangement that the runtime gives an op, if that is not as it is written.
  function_ref<std::optional<Arrangement>(mlir::Operation *)> imposed;
  /// Whether inputs and outputs may lie in any order.
  bool portsAreFree = false;
};

/// The ops of `block` that should work in another order than they are written in, so that the
/// fewest bytes are transposed. A tensor is transposed once for each order that it is wanted in,
/// other than the one that it was computed in.
Arrangements chooseOrders(mlir::Block &block, const LayoutRules &rules = {});

} // namespace lathe
