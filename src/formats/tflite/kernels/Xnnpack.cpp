#include "formats/tflite/kernels/Xnnpack.h"

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

bool isRealData(const Slot &slot, bool allowsBytes) {
  return std::ssize(slot.shape) <= kXnnpackRank &&
         (slot.dtype == DType::F32 || (allowsBytes && kBytes.has(slot.dtype) && slot.quantization &&
                                       slot.quantization.axis == 0));
}

/// The delegate unpacks such weights once, as it loads the model.
bool unpacksWeights(const Subgraph &graph, const Operator &op) {
  return op.code == DEQUANTIZE && graph[op.inputs[0]].data &&
         TypeSet{DType::F16, DType::I8}.has(graph[op.inputs[0]].dtype);
}

/// What the delegate asks of particular operators.
bool meetsLimits(const Subgraph &graph, const Operator &op) {
  switch (op.code) {
  case CONCATENATION:
    return std::ssize(op.inputs) <= kXnnpackConcatInputs;
  case RESHAPE:
    return graph[op.outputs[0]].shape != Ints{kUnknown};
  default:
    return true;
  }
}

} // namespace

bool isDelegated(const Subgraph &graph, const Operator &op, ArrayRef<int> writers) {
  if (unpacksWeights(graph, op))
    return true;
  if (op.code == VAR_HANDLE)
    return true;
  if (op.code == READ_VARIABLE || op.code == ASSIGN_VARIABLE)
    return isRealData(graph[op.code == READ_VARIABLE ? op.outputs[0] : op.inputs[1]], true);
  const Builtin &row = builtinOf(op.code);
  if (row.xnnpack == Xnnpack::Never)
    return false;
  bool needsStored = row.xnnpack == Xnnpack::Stored, allowsBytes = row.xnnpack != Xnnpack::Floats;
  for (auto [position, id] : llvm::enumerate(op.inputs)) {
    if (id == kAbsent)
      continue;
    if (!needsStored || position == row.data.first()) {
      if (!isRealData(graph[id], allowsBytes))
        return false;
    } else if (!graph[id].data &&
               !(writers[id] >= 0 && unpacksWeights(graph, graph.operators[writers[id]])) &&
               !(op.code == FULLY_CONNECTED && graph[id].dtype == DType::F32)) {
      return false;
    }
  }
  return llvm::all_of(op.outputs, [&](Id id) { return isRealData(graph[id], allowsBytes); }) &&
         meetsLimits(graph, op);
}

/// LiteRT takes turns between the delegate and its own kernels, and each runs all that is ready.
int64_t countPartitions(const Subgraph &graph) {
  std::vector<int> writers = graph.findWriters(), turns;
  llvm::DenseSet<int> delegated;
  bool delegateStarts = false;
  for (const Operator &op : graph.operators) {
    bool isTaken = isDelegated(graph, op, writers);
    delegateStarts = turns.empty() ? isTaken : delegateStarts;
    int turn = 0;
    for (Id id : op.inputs)
      turn = id == kAbsent || writers[id] < 0 ? turn : std::max(turn, turns[writers[id]]);
    turn += (turn % 2 == 0) != (isTaken == delegateStarts);
    turns.push_back(turn);
    if (isTaken)
      delegated.insert(turn);
  }
  return delegated.size();
}

} // namespace lathe::tflite::writer
