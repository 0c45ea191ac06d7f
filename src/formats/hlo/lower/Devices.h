#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::hlo {

/// The devices that a module is written for.
struct Devices {
  static Devices of(mlir::ModuleOp module);

  int64_t count() const { return replicas * partitions; }

  int64_t replicas = 1, partitions = 1;
  /// Whether all of it is one device's program, as pmap and XLA's partitioner write. Its ports then
  /// get a first axis, with a row for each device.
  bool isPerDevice = false;
};

} // namespace lathe::hlo
