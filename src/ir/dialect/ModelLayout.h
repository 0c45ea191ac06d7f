// A layout as a model states it, in the syntax of --shard and --mesh. Only the partitioner checks
// it, since a program that stays whole ignores layouts.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

struct ModelLayout {
  void addMeshAxis(StringRef name, StringRef size);
  /// Adds a dimension that these mesh axes divide.
  void addDimension(ArrayRef<StringRef> axes);

  std::string text() const;
  /// `x` in this layout.
  Val applyTo(Val x) const;

  /// Empty if the model names no axes.
  std::string mesh;
  std::vector<std::string> dimensions;
};

} // namespace lathe
