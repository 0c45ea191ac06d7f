#pragma once

#include "ir/dialect/Program.h"

namespace lathe::quant {

using Means = std::vector<double>;

/// For each position along the last axis of a float32 tensor.
Means channelMeans(const Tensor &tensor);

/// What one sample gives in a function's layers with weights.
struct LayerMeans {
  void observe(mlir::Value value, const Tensor &tensor);

  llvm::DenseMap<mlir::Operation *, Means> means;
  /// The bytes of the largest result of a product.
  int64_t largest = 0;
};

} // namespace lathe::quant
