#include "formats/tflite/graph/Fusions.h"

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

constexpr std::pair<Code, Activation> kActivations[] = {
    {RELU, Activation::RELU}, {RELU6, Activation::RELU6}, {RELU_N1_TO_1, Activation::RELU_N1_TO_1}};

/// The constant `weights` after the TRANSPOSE or RESHAPE `op`, if its channels stay whole.
std::optional<Slot> moved(const Subgraph &graph, Slot weights, const Operator &op) {
  Quantization &quantization = weights.quantization;
  bool hasChannels = quantization.scales.size() > 1;
  IntsRef shape = graph[op.outputs[0]].shape;
  if (op.code == TRANSPOSE) {
    Ints perm = graph[op.inputs[1]].data.toVector<int64_t>();
    weights.data = weights.data.transpose(perm);
    if (hasChannels)
      quantization.axis = static_cast<int32_t>(inversePermutation(perm)[quantization.axis]);
  } else {
    if (llvm::is_contained(shape, kUnknown))
      return std::nullopt;
    if (hasChannels) {
      int64_t before = elementCount(IntsRef(weights.shape).take_front(quantization.axis));
      Ints axes = range(static_cast<int64_t>(shape.size()));
      const auto *axis = llvm::find_if(axes, [&](int64_t i) {
        return shape[i] == quantization.scales.size() &&
               elementCount(shape.take_front(i)) == before;
      });
      if (axis == axes.end())
        return std::nullopt;
      quantization.axis = static_cast<int32_t>(*axis);
    }
    weights.data = weights.data.reshape(shape);
  }
  weights.shape.assign(shape.begin(), shape.end());
  return weights;
}

} // namespace

void foldWeightMoves(Subgraph &graph) {
  std::vector<int> writers = graph.findWriters();
  for (Operator &op : graph.operators) {
    if ((op.code != TRANSPOSE && op.code != RESHAPE) ||
        llvm::is_contained(graph.outputs, op.outputs[0]))
      continue;
    Id source = op.inputs[0];
    if (graph[source].data && op.code == TRANSPOSE) {
      graph[op.outputs[0]] = moved(graph, graph[source], op).value();
      op.outputs.clear();
    } else if (writers[source] >= 0 && graph.operators[writers[source]].code == DEQUANTIZE) {
      const Slot &stored = graph[graph.operators[writers[source]].inputs[0]];
      if (std::optional<Slot> weights = stored.data ? moved(graph, stored, op) : std::nullopt)
        op = {DEQUANTIZE, {graph.add(*weights)}, op.outputs};
    }
  }
  graph.prune();
}

void hoist(Subgraph &graph, ArrayRef<Code> codes, ArrayRef<Code> moves) {
  std::vector<int> writers = graph.findWriters(), readers = graph.countReaders();
  for (Operator &op : llvm::reverse(graph.operators)) {
    if (!llvm::is_contained(codes, op.code))
      continue;
    Id between = op.inputs[0], result = op.outputs[0];
    if (readers[between] != 1 || writers[between] < 0)
      continue;
    Operator &move = graph.operators[writers[between]];
    if (!llvm::is_contained(moves, move.code) ||
        (op.code == QUANTIZE && !builtinOf(move.code).integer.types.has(graph[result].dtype)))
      continue;
    Id source = move.inputs[0];
    graph[between].dtype = graph[result].dtype;
    graph[between].quantization = graph[result].quantization;
    graph[between].shape = graph[source].shape;
    std::swap(op.inputs[0], move.inputs[0]);
    std::swap(op.outputs, move.outputs);
    std::swap(op, move);
  }
}

void fuseActivations(Subgraph &graph) {
  hoist(graph, {RELU, RELU6, RELU_N1_TO_1}, {RESHAPE});
  std::vector<int> writers = graph.findWriters(), readers = graph.countReaders();
  for (Operator &op : graph.operators) {
    const auto *row = llvm::find_if(kActivations, [&](auto row) { return row.first == op.code; });
    if (row == std::end(kActivations) || readers[op.inputs[0]] != 1 || writers[op.inputs[0]] < 0)
      continue;
    Operator &before = graph.operators[writers[op.inputs[0]]];
    if (!builtinOf(before.code).fuses || before.activation != Activation::NONE)
      continue;
    before.activation = row->second;
    before.outputs = std::exchange(op.outputs, {});
  }
  graph.prune();
}

void fillWithSingleNumbers(Subgraph &graph) {
  for (Operator &op : std::exchange(graph.operators, {})) {
    if (op.code == BROADCAST_TO && graph[op.inputs[0]].dtype != DType::U8 &&
        llvm::all_equal(join(graph[op.inputs[0]].shape, Ints{1}))) {
      Id id = op.inputs[0];
      Slot number = graph[id];
      bool isScalar = std::exchange(number.shape, {}).empty();
      if (!isScalar && number.data)
        id = graph.addConstant(number.data.reshape({}), number.name, number.quantization);
      else if (!isScalar)
        graph.addReshape(op.inputs[0], {}, id = graph.add(number), number.name);
      op = {FILL, {op.inputs[1], id}, op.outputs};
    }
    graph.operators.push_back(std::move(op));
  }
  graph.dropUnusedSlots();
}

} // namespace lathe::tflite::writer
