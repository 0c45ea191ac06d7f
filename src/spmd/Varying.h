#pragma once

#include "ir/dialect/Program.h"

namespace lathe::spmd {

/// The values that may differ from device to device, in code that a model has written for each.
class Varying {
public:
  /// Refuses a function in which they reach anything but `from_blocks`.
  explicit Varying(Function function);

  bool contains(mlir::Value value) const { return values.contains(value); }
  /// Whether each device runs `op` for itself. A loop or a branch counts only if devices may take
  /// different ways through it.
  bool computes(mlir::Operation *op) const;

private:
  llvm::DenseSet<mlir::Value> values;
};

/// The flag that steers a loop or a branch.
mlir::Value controlOf(mlir::Operation *op);

} // namespace lathe::spmd
