// What a request and a model ask of a plan.
#pragma once

#include "ir/dialect/Mesh.h"
#include "ir/dialect/Program.h"

namespace lathe::spmd {

struct Pin {
  /// From a layout's text, in which a "?" after a dimension, or in its place, leaves it open.
  static Pin parse(const Mesh &mesh, StringRef text, int64_t rank, StringRef tensor);

  /// Whether further mesh axes may follow those of this dimension.
  bool isOpen(int64_t dimension) const { return llvm::is_contained(open, dimension); }
  bool admits(const Layout &other) const;

  Layout layout;
  Ints open;
};

/// Outputs are keyed by position, as two may be one value.
struct Pins {
  llvm::DenseMap<mlir::Value, Pin> values;
  std::map<size_t, Layout> outputs;
  /// Outputs that are state, and the input that each must come back to.
  std::map<size_t, mlir::Value> state;
  /// The ops that the model has written for each device, which stay as they are.
  llvm::DenseSet<mlir::Operation *> manual;
};

/// `mesh`, with the axes split that the model's layouts take parts of.
Mesh meshFor(Function function, const Mesh &mesh);

/// The pins of the model itself.
Pins pinsOfModel(Function function, const Mesh &mesh);

/// The layout on `mesh` of a `to_blocks` or a `from_blocks`.
Layout layoutOfBlocksOn(const Mesh &mesh, mlir::Operation *op);

} // namespace lathe::spmd
