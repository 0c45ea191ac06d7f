// The interpreter fills the arena from its tail with what it keeps. The head holds first the
// descriptions that kernels ask for, then the planner's lists, and at last the activations.
#include "formats/tflite/devices/micro/Arena.h"

#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/graph/Sliding.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum schema::BuiltinOperator;

/// The allocators and the planner, of the interpreter that records its allocations.
constexpr int64_t kFixedBytes = 464, kSubgraphBytes = 24;
constexpr int64_t kVariableListBytes = 16, kVariableBytes = 40;
constexpr int64_t kRequestBytes = 16, kSpareRequests = 12, kHandleBytes = 8;
/// What planning takes for each tensor, and for each one that it places.
constexpr int64_t kListedBytes = 32, kPlacedBytes = 40;

/// A TfLiteTensor, and its quantization.
int64_t descriptionBytes(const Slot &slot) {
  auto channels = static_cast<int64_t>(slot.quantization.scales.size());
  return 64 + (channels > 0 ? 24 + static_cast<int64_t>(llvm::alignTo(4 + 4 * channels, 8)) : 0);
}

/// Nothing is freed until the operator is prepared. Some kernels ask twice, and some not at all.
int64_t preparingBytes(const Operator &op, const Subgraph &graph) {
  if (llvm::is_contained({ARG_MAX, ARG_MIN, FLOOR, LOGICAL_AND, LOGICAL_OR, MAXIMUM, MINIMUM, NEG},
                         op.code))
    return 0;
  bool isLayer = llvm::is_contained({CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV}, op.code);
  Ids asked(ArrayRef(op.inputs).take_front(op.code == RESHAPE ? 1 : op.inputs.size()));
  asked.append(op.outputs);
  if (isLayer || llvm::is_contained({MEAN, SUM, REDUCE_ALL, REDUCE_MAX, REDUCE_MIN}, op.code)) {
    asked.append(op.outputs);
    llvm::append_range(asked,
                       ArrayRef(op.inputs).drop_front(op.code == TRANSPOSE_CONV).take_front(2));
  }
  if (op.code == CONCATENATION || op.code == TANH)
    asked.push_back(op.inputs[0]);
  int64_t bytes = 0;
  for (Id id : asked)
    bytes += id == kAbsent ? 0 : descriptionBytes(graph[id]);
  return bytes;
}

/// The end of a step's scratch buffers. The largest goes first, each into the first gap.
int64_t scratchEnd(Ints scratch, const Step &step, const Plan &plan) {
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (auto [buffer, offset] : llvm::zip(plan.lifetimes.buffers, plan.offsets))
    if (offset >= 0 && buffer.used.first <= step.span.last && step.span.first <= buffer.used.last)
      taken.emplace_back(offset, offset + aligned(buffer.bytes));
  llvm::sort(scratch, std::greater());
  int64_t top = 0;
  for (int64_t bytes : scratch) {
    llvm::sort(taken);
    int64_t offset = 0;
    for (auto [start, end] : taken)
      if (start - offset < aligned(bytes))
        offset = std::max(offset, end);
    top = std::max(top, taken.emplace_back(offset, offset + aligned(bytes)).second);
  }
  return top;
}

int64_t headBytes(const Graph &graph, const Plan &plan) {
  int64_t head = 0;
  for (auto [buffer, offset] : llvm::zip(plan.lifetimes.buffers, plan.offsets))
    head = std::max(head, offset + aligned(buffer.bytes));
  for (const Step &step : plan.lifetimes.steps) {
    const Subgraph &subgraph = graph.subgraphs[step.subgraph];
    if (Ints scratch = footprintOf(subgraph.operators[step.position], subgraph).scratch;
        !scratch.empty())
      head = std::max(head, scratchEnd(scratch, step, plan));
  }
  return head;
}

/// By their names. Each is assigned at least its initial value.
std::map<std::string, int64_t> bytesOfVariables(const Graph &graph) {
  std::map<std::string, int64_t> bytes;
  for (const Subgraph &subgraph : graph.subgraphs) {
    std::vector<int> writers = subgraph.findWriters();
    for (const Operator &op : subgraph.operators)
      if (op.code == ASSIGN_VARIABLE) {
        OptionsOf<schema::VarHandleOptions> handle(subgraph.operators[writers[op.inputs[0]]]);
        bytes[handle->shared_name()->str()] = bytesOf(subgraph[op.inputs[1]]);
      }
  }
  return bytes;
}

} // namespace

int64_t countVariables(const Graph &graph) { return std::ssize(bytesOfVariables(graph)); }

int64_t keptBytes(const Graph &graph) {
  int64_t tables = kFixedBytes, buffers = 0;
  std::map<std::string, int64_t> variables = bytesOfVariables(graph);
  if (!variables.empty())
    buffers += kVariableListBytes + aligned(kVariableBytes * std::ssize(variables));
  for (int64_t bytes : llvm::make_second_range(variables))
    buffers += aligned(bytes);
  for (const Subgraph &subgraph : graph.subgraphs) {
    tables += kSubgraphBytes + kTensorBytes * std::ssize(subgraph.slots);
    for (const Operator &op : subgraph.operators) {
      Footprint taken = footprintOf(op, subgraph);
      tables += kOperatorBytes + static_cast<int64_t>(llvm::alignTo(taken.options, 4));
      buffers += taken.kept;
    }
  }
  return aligned(tables) + buffers;
}

int64_t arenaBytes(const Graph &graph, const Plan &plan) {
  auto tensors = std::ssize(plan.offsets), subgraphs = std::ssize(graph.subgraphs);
  int64_t tail = keptBytes(graph), requests = 0, preparing = 0;
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Operator &op : subgraph.operators) {
      requests += std::ssize(footprintOf(op, subgraph).scratch);
      preparing = std::max(preparing, preparingBytes(op, subgraph));
    }
  int64_t listed = kRequestBytes * (requests + kSpareRequests), least = tail + listed + preparing;

  tail += aligned(kHandleBytes * requests);
  for (const Slot &slot : graph.subgraphs[0].slots)
    tail += slot.isVariable ? aligned(bytesOf(slot)) : 0;
  int64_t placed = requests + tensors - llvm::count(plan.offsets, -1);
  least =
      std::max(least, tail + aligned(listed + 8 * subgraphs + kListedBytes * (tensors + requests)) +
                          kPlacedBytes * placed);

  const Subgraph &main = graph.subgraphs[0];
  for (const Ids &ports : {main.inputs, main.outputs}) {
    tail = aligned(tail + 8 * std::ssize(ports));
    for (Id id : ports)
      tail += descriptionBytes(main[id]);
  }
  return aligned(std::max(least, tail + headBytes(graph, plan)));
}

} // namespace lathe::tflite::writer::micro
