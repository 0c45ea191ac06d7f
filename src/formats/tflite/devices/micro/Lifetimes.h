// When the bytes of each tensor are needed, on one line of time through all subgraphs.
#pragma once

#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer::micro {

/// From one step to another, both included.
struct Span {
  bool isEmpty() const { return first > last; }

  int first = INT32_MAX, last = -1;
};

struct Buffer {
  /// Zero for a tensor that does not lie among the activations.
  int64_t bytes = 0;
  /// As the interpreter sees it: from its writer to its last reader.
  Span used;
  /// That, less the steps in which its `home` keeps the bytes, or in which only parts are needed.
  Span held;
  /// If not -1, the buffer that it is a part of, and where it starts there. Copies between the two
  /// then move nothing.
  int home = -1;
  int64_t start = 0;
};

struct Step {
  size_t subgraph, position;
  /// An operator that runs subgraphs lasts until they end.
  Span span;
};

struct Lifetimes {
  /// Unless it `shares`, no buffer has a home.
  Lifetimes(const Graph &graph, bool shares);

  int indexOf(size_t subgraph, Id id) const { return firsts[subgraph] + id; }

  /// One for each tensor, in the file's order.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<int> firsts;
};

/// Where the result of a RESHAPE or a SLICE starts in its operand, if it is one run of its bytes.
std::optional<int64_t> startOfView(const Operator &op, const Subgraph &graph);

} // namespace lathe::tflite::writer::micro
