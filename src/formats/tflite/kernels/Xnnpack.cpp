#include "formats/tflite/kernels/Xnnpack.h"

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

StringRef whyNotData(const Slot &slot, bool allowsBytes) {
  if (std::ssize(slot.shape) > kXnnpackRank)
    return "a tensor has too many axes";
  if (slot.dtype == DType::F32 ||
      (allowsBytes && kBytes.has(slot.dtype) && slot.quantization && slot.quantization.axis == 0))
    return "";
  return allowsBytes ? "it takes this operator only on float32 and on quantized 8-bit tensors"
                     : "it takes this operator only on float32";
}

/// The delegate unpacks such weights once, as it loads the model.
bool unpacksWeights(const Subgraph &graph, const Operator &op) {
  return op.code == DEQUANTIZE && graph[op.inputs[0]].data &&
         TypeSet{DType::F16, DType::I8}.has(graph[op.inputs[0]].dtype);
}

/// What the delegate asks of particular operators.
StringRef whyPastLimits(const Subgraph &graph, const Operator &op) {
  if (op.code == CONCATENATION && std::ssize(op.inputs) > kXnnpackConcatInputs)
    return "it joins too many tensors";
  if (op.code == RESHAPE && graph[op.outputs[0]].shape == Ints{kUnknown})
    return "its result is a vector of unknown size";
  return "";
}

} // namespace

StringRef whyNotDelegated(const Subgraph &graph, const Operator &op, ArrayRef<int> writers) {
  if (unpacksWeights(graph, op) || op.code == VAR_HANDLE)
    return "";
  if (op.code == READ_VARIABLE || op.code == ASSIGN_VARIABLE)
    return whyNotData(graph[op.code == READ_VARIABLE ? op.outputs[0] : op.inputs[1]], true);
  bool isPlainSlice = op.code == STRIDED_SLICE && !op.keptCode && graph[op.inputs[3]].data &&
                      llvm::all_equal(join(graph[op.inputs[3]].data.toVector<int64_t>(), Ints{1}));
  const Builtin &row = builtinOf(isPlainSlice ? SLICE : op.code);
  if (row.xnnpack == Xnnpack::Never)
    return "it has no such operator";
  bool needsStored = row.xnnpack == Xnnpack::Stored, allowsBytes = row.xnnpack != Xnnpack::Floats;
  for (auto [position, id] : llvm::enumerate(op.inputs)) {
    if (id == kAbsent)
      continue;
    if (!needsStored || position == row.data.first()) {
      if (StringRef why = whyNotData(graph[id], allowsBytes); !why.empty())
        return why;
    } else if (!graph[id].data &&
               !(writers[id] >= 0 && unpacksWeights(graph, graph.operators[writers[id]])) &&
               !(op.code == FULLY_CONNECTED && graph[id].dtype == DType::F32)) {
      return "an operand that must be a constant is computed";
    }
  }
  for (Id id : op.outputs)
    if (StringRef why = whyNotData(graph[id], allowsBytes); !why.empty())
      return why;
  return whyPastLimits(graph, op);
}

/// LiteRT takes turns between the delegate and its own kernels, and each runs all that is ready.
int64_t countPartitions(const Subgraph &graph) {
  std::vector<int> writers = graph.findWriters(), turns;
  llvm::DenseSet<int> delegated;
  bool delegateStarts = false;
  for (const Operator &op : graph.operators) {
    bool isTaken = whyNotDelegated(graph, op, writers).empty();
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
