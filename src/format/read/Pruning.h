// Which nodes of a graph must be read.
#pragma once

#include "format/read/Boundary.h"

namespace lathe {

/// In place of an optional operand or result that is left out.
constexpr int64_t kNoTensor = -1;

/// How a node is tied to the others, by the numbers of tensors.
struct Links {
  Ints operands, results;
  /// What its subgraphs read from the graph around them.
  Ints captured;
  /// Writes are kept if the outputs need a read.
  bool readsState = false, writesState = false;
  /// Keeps it in a graph that is read whole, even if no output needs it.
  bool hasEffect = false;
};

/// The nodes that `boundary` needs, among `nodes` in the order in which they run. Drops the inputs
/// that a cut has left unused.
Ints prune(ArrayRef<Links> nodes, Boundary &boundary);

} // namespace lathe
