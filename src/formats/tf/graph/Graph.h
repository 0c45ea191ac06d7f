// A dataflow graph as TensorFlow's executor sees it, whichever file it came from.
#pragma once

#include "mlir/IR/Builders.h"
#include "support/LLVM.h"

#include <vector>

namespace lathe::tf {

constexpr int kControlPort = -1;

/// One result of a node or, at kControlPort, the fact that it has run.
struct Edge {
  int node = -1, port = 0;

  explicit operator bool() const { return node >= 0; }
  auto operator<=>(const Edge &) const = default;
};
using Edges = SmallVector<Edge, 2>;

struct GraphNode {
  StringRef name;
  /// TensorFlow's name for the op, as in "Conv2D".
  StringRef kind;
  Edges inputs, controls;
  /// Of an Enter: the loop that it enters.
  StringRef frame;
  /// Of a Const that is one bool: its value.
  std::optional<bool> flag;
};
using Graph = std::vector<GraphNode>;

/// Calls `visit` once for each of `roots` and all that they need, each after what it needs.
/// `visit` may add roots. `onCycle` is given a member of a cycle, which it may refuse.
void visitInOrder(std::vector<int> &roots, function_ref<SmallVector<int>(int)> needs,
                  function_ref<void(int)> visit, function_ref<void(int)> onCycle);

} // namespace lathe::tf
