#pragma once

#include "ir/dialect/Mesh.h"
#include "ir/dialect/Program.h"

namespace lathe::spmd {

/// The layouts that are asked for. Outputs are keyed by position, as two may be one value.
struct Pins {
  llvm::DenseMap<mlir::Value, Layout> values;
  std::map<size_t, Layout> outputs;
};

/// The layout that each value should have.
class Layouts {
public:
  /// Spreads the pins through the ops' factors, both ways, until nothing changes. Where two
  /// disagree at an op, the larger tensor has its way.
  Layouts(Function function, const Mesh &mesh, const Pins &pins);

  Layout operator[](mlir::Value value) const;

private:
  bool extend(mlir::Value value, const Layout &offered);
  bool tie(ArrayRef<mlir::Value> values);
  bool spreadThrough(mlir::Operation *op);

  const Mesh &mesh;
  const Pins &pins;
  llvm::DenseMap<mlir::Value, Layout> layouts;
};

int64_t bytesOf(mlir::Value value);

} // namespace lathe::spmd
