#include "formats/tflite/kernels/Xnnpack.h"

#include "formats/tflite/kernels/Kernels.h"

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

constexpr Code kFloatOnly[] = {ABS,          AVERAGE_POOL_2D,
                               CEIL,         COS,
                               DIV,          EXP,
                               FLOOR,        GELU,
                               HARD_SWISH,   LOG,
                               MAXIMUM,      MINIMUM,
                               NEG,          PRELU,
                               RELU,         RELU6,
                               RELU_N1_TO_1, ROUND,
                               RSQRT,        SIN,
                               SOFTMAX,      SQRT,
                               SQUARE,       SQUARED_DIFFERENCE};

/// These take 8-bit tensors too, and any operand may be computed.
constexpr Code kAnyOperands[] = {
    ADD,      BATCH_MATMUL, CONCATENATION, DEPTH_TO_SPACE, DEQUANTIZE,     ELU, LEAKY_RELU,
    LOGISTIC, MAX_POOL_2D,  MUL,           QUANTIZE,       SPACE_TO_DEPTH, SUB, TANH};

/// The same, but all operands except the data must be in the file.
constexpr Code kStoredOperands[] = {
    CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, MEAN,  PAD, REDUCE_MAX, REDUCE_MIN,
    RESHAPE, RESIZE_BILINEAR,   SLICE,           SPLIT, SUM, TRANSPOSE,  TRANSPOSE_CONV};

bool isRealData(const Slot &slot, bool allowsBytes) {
  bool isByte = slot.dtype == DType::I8 || slot.dtype == DType::U8;
  return std::ssize(slot.shape) <= kXnnpackRank &&
         (slot.dtype == DType::F32 ||
          (allowsBytes && isByte && slot.quantization && slot.quantization.axis == 0));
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
  bool needsStored = llvm::is_contained(kStoredOperands, op.code);
  bool allowsBytes = needsStored || llvm::is_contained(kAnyOperands, op.code);
  if (!allowsBytes && !llvm::is_contained(kFloatOnly, op.code))
    return false;
  size_t data = op.code == TRANSPOSE_CONV ? 2 : op.code == SPLIT ? 1 : 0;
  for (auto [position, id] : llvm::enumerate(op.inputs)) {
    if (id == kAbsent)
      continue;
    if (!needsStored || position == data) {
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
