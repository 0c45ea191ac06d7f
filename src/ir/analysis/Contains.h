#pragma once

#include "mlir/IR/Operation.h"

namespace lathe {

/// Whether `root`, or an op inside it, is of one of these kinds.
template <typename... Ops> bool contains(mlir::Operation *root) {
  auto stopAtOne = [](mlir::Operation *op) {
    return llvm::isa<Ops...>(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return root->walk(stopAtOne).wasInterrupted();
}

} // namespace lathe
