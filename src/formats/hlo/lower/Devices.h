#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::hlo {

class Shardings;

/// The devices that a module is written for.
struct Devices {
  /// Refuses one whose results depend on a count that it does not tell.
  static Devices of(mlir::ModuleOp module, const Shardings &shardings);

  int64_t count() const { return replicas * partitions; }

  int64_t replicas = 1, partitions = 1;
  /// Whether all of it is one device's program, as pmap and XLA's partitioner write. Its ports then
  /// get a first axis, with a row for each device.
  bool isPerDevice = false;
};

/// Whether a collective has a channel, which takes it across partitions.
bool hasChannel(mlir::Operation *op);

} // namespace lathe::hlo
