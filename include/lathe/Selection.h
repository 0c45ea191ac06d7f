// Which part of a model is read.
#pragma once

#include "lathe/Array.h"

#include <optional>

namespace lathe {

struct InputChoice {
  std::string name;
  /// With kUnknownSize for a size that is left open. Absent to keep the model's shape.
  std::optional<std::vector<int64_t>> shape;
};

/// A recurrent edge: at each call, `input` is what `output` was at the call before, at first zero.
struct StateEdge {
  std::string input, output;
};

struct Selection {
  /// Shapes for inputs, and inner tensors at which to cut the graph.
  std::vector<InputChoice> inputs;
  /// Empty for the model's own.
  std::vector<std::string> outputs;
  /// Empty for the default one.
  std::vector<std::string> signatures;
  /// The tags of a SavedModel's graph. Empty for the one that serves.
  std::vector<std::string> tags;
  std::vector<StateEdge> state;
  /// Whether an unknown op becomes a custom op, and is not refused.
  bool allowCustomOps = false;
};

} // namespace lathe
