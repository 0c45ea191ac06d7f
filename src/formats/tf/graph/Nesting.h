// Which conditional or loop each node of a flow lies in.
#pragma once

#include "formats/tf/graph/Flow.h"

namespace lathe::tf {

/// The top level, a loop, or one side of a conditional.
struct Place {
  int construct = -1;
  /// The port of a Switch that leads here: 1 if the predicate holds.
  int side = 0;
};

/// A conditional or a loop.
struct Construct {
  bool isLoop = false;
  Place parent;
  int depth = 0;
  /// What tells it from its neighbours: a loop's frame, or the origin of a predicate.
  StringRef frame;
  Edge origin;

  Edge predicate;
  /// The nodes that become results.
  SmallVector<int, 0> merges;
  SmallVector<int, 0> exits;
};

/// A unit is a node, or a whole construct as its surroundings see it.
struct Nesting {
  /// Refuses control flow that does not nest.
  explicit Nesting(const Flow &flow);

  int unitOf(int construct) const { return places.size() + construct; }

  std::vector<Construct> constructs;
  /// For each node.
  std::vector<Place> places;
  /// For each Merge of a conditional: the input that comes from the true side.
  llvm::DenseMap<int, int> trueInputs;
  /// For each unit: the units in its own place that must come first.
  std::vector<SmallVector<int, 2>> needs;
};

} // namespace lathe::tf
