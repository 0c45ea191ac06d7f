#pragma once

#include "spmd/Division.h"
#include "spmd/Propagate.h"
#include "spmd/Spmd.h"

namespace lathe::spmd {

/// How a program is to be divided.
struct Decisions {
  explicit Decisions(Layouts layouts) : layouts(std::move(layouts)) {}

  /// In which each value is made.
  Layouts layouts;
  /// A second layout, into which a value is brought once for all that read it.
  llvm::DenseMap<mlir::Value, Layout> shared;
  /// An op that has none takes the cheapest, given its neighbours.
  llvm::DenseMap<mlir::Operation *, Division> divisions;
};

/// Adds to `into` the function that one device runs for `whole`, and describes it. Small
/// collectives are combined if it then still fits in `memory`.
Plan partitionFunction(Function whole, const Mesh &mesh, const Pins &pins,
                       const Decisions &decisions, std::optional<int64_t> memory,
                       mlir::ModuleOp into);

} // namespace lathe::spmd
