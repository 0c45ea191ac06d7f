// The part of a graph that runs, and its translation into ops with regions.
#pragma once

#include "formats/tf/graph/Graph.h"

namespace lathe::tf {

/// What a node does to the flow of values.
enum class Role {
  Op,
  Feed,
  /// Only orders other nodes.
  Barrier,
  /// Gives its input at every port.
  Forward,
  Switch,
  /// With one input left, it gives that.
  Merge,
  Enter,
  LoopMerge,
  LoopSwitch,
  Exit,
};

struct Step {
  Role role = Role::Op;
  Edges inputs, controls;
  /// The next value of a LoopMerge, or the condition of a LoopSwitch. It need not come earlier.
  Edge link;
  /// Of a Merge: where each input stood before dead ones were dropped.
  SmallVector<int, 2> positions;
};

struct Flow {
  /// Finds what `wanted` needs once each of `fed` is given from outside. Branches that a constant
  /// rules out are left out. Refuses a cycle that is not a loop.
  Flow(const Graph &graph, ArrayRef<Edge> fed, ArrayRef<Edge> wanted);

  /// The node that stands for `fed[index]`.
  int feedNode(int index) const { return graph.size() + index; }
  StringRef nameOf(int node) const { return node < graph.size() ? graph[node].name : "input"; }

  const Graph &graph;
  /// One for each node, and then one for each feed.
  std::vector<Step> steps;
  /// The nodes that run, each after its inputs.
  std::vector<int> order;
  Edges wanted;
};

using Values = SmallVector<mlir::Value, 2>;
/// Emits a node whose role is Op, and gives its results.
using EmitNode = function_ref<Values(int node, mlir::ValueRange operands, mlir::OpBuilder &)>;

/// Emits a flow, with tf.WhileRegion for frames and tf.IfRegion for Switch and Merge. Gives the
/// values of the wanted edges that are not control edges.
Values emitFlow(const Flow &flow, mlir::ValueRange feeds, mlir::OpBuilder &builder,
                EmitNode emitNode);

} // namespace lathe::tf
