// Which part of a model a reader is to read.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe {

struct InputChoice {
  std::string name;
  /// With kUnknown for a size that is left open. Absent to keep the model's shape.
  std::optional<Ints> shape;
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
  /// Readers make these ordinary inputs and outputs, beside the others.
  std::vector<StateEdge> state;
  /// Whether an unknown op becomes a custom op, and is not refused.
  bool allowCustomOps = false;
};

/// The choice for the input `name`, with or without ":0", or an empty one of that name.
InputChoice choiceOf(const Selection &selection, StringRef name);
/// The keys to read among a model's. Refuses an unknown key, and an unclear default.
std::vector<std::string> chooseSignatures(const Selection &selection, ArrayRef<std::string> keys);

} // namespace lathe
