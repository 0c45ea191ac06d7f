#pragma once

#include "ir/build/Emitter.h"
#include "passes/Passes.h"

namespace lathe {

/// Offers each op of one kind under `root` to `rule` once, with an Emitter before it. Unlike
/// `rewrite`, it spends no time on other ops. Returns whether any was replaced.
template <typename Op> bool replaceEach(mlir::Operation *root, Replacement (*rule)(Op)) {
  bool changed = false, emitted = false;
  root->walk([&](Op op) {
    mlir::Operation *previous = op->getPrevNode();
    Emitter before(op);
    if (Replacement values = rule(op)) {
      op->replaceAllUsesWith(values->values());
      changed = true;
    }
    emitted |= op->getPrevNode() != previous;
  });
  if (changed || emitted)
    mergeEqualOps(root);
  return changed;
}

} // namespace lathe
