#pragma once

#include "spmd/Pins.h"

namespace lathe::spmd {

/// The layout that each value should have.
class Layouts {
public:
  /// Spreads the pins through the ops' factors, both ways, until nothing changes. Where two
  /// disagree at an op, the larger tensor has its way.
  Layouts(Function function, const Mesh &mesh, const Pins &pins);

  Layout operator[](mlir::Value value) const;
  void set(mlir::Value value, Layout layout) { layouts[value] = std::move(layout); }

private:
  bool extend(mlir::Value value, const Layout &offered);
  bool tie(ArrayRef<mlir::Value> values);
  bool spreadThrough(mlir::Operation *op);

  const Mesh &mesh;
  const Pins &pins;
  llvm::DenseMap<mlir::Value, Layout> layouts;
};

} // namespace lathe::spmd
