#include "formats/tflite/graph/EarlySizes.h"

#include <set>

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

/// Whether `slice` picks sizes that only make up the shapes of fills. Other kernels would be run as
/// they are prepared, which older runtimes get wrong for an empty tensor.
bool givesOnlySizesOfFills(const Subgraph &graph, const Operator &slice) {
  llvm::SmallDenseSet<Id> sizes = {slice.outputs[0]};
  bool readsShape = false;
  for (const Operator &op : graph.operators) {
    readsShape |= op.code == SHAPE && op.outputs[0] == slice.inputs[0];
    if (llvm::none_of(op.inputs, [&](Id id) { return sizes.contains(id); }) || op.code == FILL)
      continue;
    if (op.code != CONCATENATION)
      return false;
    sizes.insert(op.outputs[0]);
  }
  return readsShape;
}

/// Leaves a slice that cuts an unknown size, since only SLICE rejects an input that is too short.
void makeStrided(Subgraph &graph, Operator &op) {
  Ints starts = graph[op.inputs[1]].data.toVector<int64_t>(), ends = starts;
  const Slot &input = graph[op.inputs[0]];
  int32_t wholeAxes = 0;
  for (auto [axis, size] : llvm::enumerate(graph[op.outputs[0]].shape)) {
    if (size != kUnknown && input.shape[axis] != kUnknown)
      ends[axis] += size;
    else if (starts[axis] == 0 && graph[op.inputs[2]].data.toVector<int64_t>()[axis] == -1)
      wholeAxes |= 1 << axis;
    else
      return;
  }
  op = {STRIDED_SLICE,
        {op.inputs[0], op.inputs[1], graph.addInts(ends, input.name + "/ends"),
         graph.addInts(Ints(ends.size(), 1), input.name + "/strides")},
        op.outputs,
        optionsOf(schema::CreateStridedSliceOptions, 0, wholeAxes, 0, 0, 0, false)};
}

bool lacksOnlyBatch(const Graph &graph) {
  std::set<size_t> unknown;
  for (auto [signature, entry] : llvm::zip(graph.signatures, graph.subgraphs))
    for (Id id : entry.inputs)
      for (auto [axis, size] : llvm::enumerate(entry[id].shape))
        if (size == kUnknown)
          unknown.insert(axis);
  return unknown == std::set<size_t>{0};
}

} // namespace

void sizeSlicesEarly(Graph &graph) {
  size_t entries = graph.signatures.size();
  if (graph.subgraphs.size() == entries || !lacksOnlyBatch(graph))
    return;
  for (auto [index, subgraph] : llvm::enumerate(graph.subgraphs)) {
    for (Operator &op : subgraph.operators) {
      if (op.code != SLICE || !subgraph[op.inputs[1]].data || !subgraph[op.inputs[2]].data)
        continue;
      const Slot &result = subgraph[op.outputs[0]];
      if (result.dtype == DType::F32 ? llvm::is_contained(result.shape, kUnknown)
                                     : index < entries && givesOnlySizesOfFills(subgraph, op))
        makeStrided(subgraph, op);
    }
    subgraph.dropUnusedSlots();
  }
}

} // namespace lathe::tflite::writer
