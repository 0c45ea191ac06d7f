// An ONNX model in memory. Its weights stay views and recipes until the file is written.
#pragma once

#include "ir/analysis/Spec.h"

namespace lathe::onnx::writer {

/// A position in `Model::wires`.
using Id = int32_t;
using Ids = SmallVector<Id, 4>;
/// An optional input that is left out.
constexpr Id kAbsent = -1;

struct Graph;

/// An attribute of a node.
struct Setting {
  StringRef name;
  std::variant<int64_t, float, Ints, StringRef, Graph *> value;
};
using Settings = ArrayRef<Setting>;

struct Node {
  StringRef kind;
  Ids inputs, outputs;
  std::vector<Setting> settings;
};

struct Graph {
  Ids inputs, outputs;
  std::vector<Node> nodes;
};

/// A tensor, in whichever graph.
struct Wire {
  std::string name;
  /// It may be absent for a node's output.
  Spec type;
  /// For a port of the model, what each unknown size is called.
  std::vector<std::string> sizeNames;
  /// An initializer's elements.
  Tensor data;
  /// Whether `data` has bytes that each hold two elements of `type`, which is of 8 bits.
  bool isPacked = false;
  /// The graph whose node computes it, unless it is an output of that graph.
  const Graph *maker = nullptr;
};

struct Model {
  int64_t opset;
  /// The first is the model's own, which has all initializers.
  std::deque<Graph> graphs;
  std::deque<Wire> wires;
};

} // namespace lathe::onnx::writer
