// A layout as a model states it, in the syntax of --shard and --mesh. Only the partitioner checks
// it, since a program that stays whole ignores layouts.
#pragma once

#include "ir/build/Val.h"
#include "ir/dialect/Mesh.h"

namespace lathe {

struct ModelLayout {
  void addMeshAxis(StringRef name, StringRef size);
  /// A name that --mesh can spell, which a model's need not be.
  static std::string spellable(StringRef name);
  /// Adds a dimension that these mesh axes divide, and if it is open, perhaps others.
  void addDimension(ArrayRef<std::string> axes, bool isOpen = false);

  std::string text() const;
  bool leavesAllOpen() const { return llvm::count(dimensions, "?") == std::ssize(dimensions); }
  /// A mesh that has it, and the layout on that. Absent if there is none, or it is not exact.
  std::optional<std::pair<Mesh, Layout>> resolve() const;
  /// `x` in this layout.
  Val applyTo(Val x) const;

  /// Empty if the model names no axes.
  std::string mesh;
  std::vector<std::string> dimensions;
  /// Where there is no `mesh`, how many devices there are.
  int64_t devices = 1;
  /// Whether each block lies on the device that the layout says. If not, only the blocks agree.
  bool isExact = true;
};

} // namespace lathe
