#include "formats/tflite/devices/micro/Operators.h"

#include "formats/tflite/graph/Fusions.h"
#include "formats/tflite/graph/Sliding.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

Tensor widened(const Slot &stored) {
  auto widen = [grid = stored.quantization](ArrayRef<Tensor> sources) {
    const Tensor &levels = sources[0];
    SmallVector<float, 6> reals = levels.toVector<float>();
    size_t run =
        grid.scales.size() > 1 ? elementCount(levels.shape().drop_front(grid.axis + 1)) : 1;
    if (grid)
      for (auto [index, real] : llvm::enumerate(reals)) {
        size_t channel = index / run % grid.scales.size();
        real = (real - static_cast<float>(grid.zeroPoints[channel])) * grid.scales[channel];
      }
    return Tensor::of<float>(reals, levels.shape());
  };
  return Tensor::deferred(F32, stored.shape, stored.data, widen);
}

class Mender {
public:
  explicit Mender(Subgraph &graph) : graph(graph), writers(graph.findWriters()) {}

  void run() {
    old = std::exchange(graph.operators, {});
    for (const Operator &op : old)
      mend(op);
    for (Id &id : graph.outputs)
      dropScaleOfOne(id);
    foldWeightMoves(graph);
  }

private:
  Id copyOf(Id id) {
    return graph.add(
        {graph[id].name, graph[id].dtype, graph[id].shape, {}, graph[id].quantization});
  }

  void mend(Operator op) {
    // Weights that are unpacked as the model runs would lie in the arena.
    if (op.code == DEQUANTIZE && graph[op.inputs[0]].data) {
      graph[op.outputs[0]].data = widened(graph[op.inputs[0]]);
      return;
    }
    if (op.code == CONCATENATION)
      return join(graph, op.inputs, OptionsOf<schema::ConcatenationOptions>(op)->axis(),
                  op.outputs[0]);
    if (op.code == QUANTIZE)
      passThroughInt8(op);
    if (op.code == RELU6 && graph[op.outputs[0]].quantization)
      rescaleFirst(op);
    if (op.code == BATCH_MATMUL)
      transposeOutside(op);
    if (op.code == FULLY_CONNECTED)
      skipFlattening(op);
    if (op.code == SLICE)
      skipTurning(op);
    // Each tensor costs memory, and without norms an LSTM reads only the last of these.
    llvm::fill(op.intermediates, op.intermediates.empty() ? kAbsent : op.intermediates.back());
    graph.operators.push_back(std::move(op));
  }

  /// Plain bytes are made by QUANTIZE, whose result must have a scale.
  void dropScaleOfOne(Id &output) {
    if (graph[output].dtype != U8 || graph[output].quantization != Quantization{{1}, {0}})
      return;
    Id plain = copyOf(output);
    graph[plain].quantization = {};
    graph.addReshape(std::exchange(output, plain), graph[plain].shape, plain, "");
  }

  /// Only int8 becomes uint8.
  void passThroughInt8(Operator &op) {
    if (graph[op.outputs[0]].dtype != U8 || graph[op.inputs[0]].dtype == I8)
      return;
    Id twin = copyOf(op.outputs[0]);
    graph[twin].dtype = I8;
    graph[twin].quantization.zeroPoints[0] += INT8_MIN;
    graph.operators.push_back({QUANTIZE, {std::exchange(op.inputs[0], twin)}, {twin}});
  }

  /// RELU6 keeps its input's grid, and fails if 6 lies outside it.
  void rescaleFirst(Operator &op) {
    const Slot &result = graph[op.outputs[0]];
    double levels = std::ldexp(1, static_cast<int>(bitWidth(result.dtype)) - 1) - 1 -
                    static_cast<double>(result.quantization.zeroPoints[0]);
    if (std::round(6 / result.quantization.scales[0]) >= levels) {
      op.code = RELU;
    } else if (graph[op.inputs[0]].quantization != result.quantization) {
      Id rescaled = copyOf(op.outputs[0]);
      graph.operators.push_back({RELU, {std::exchange(op.inputs[0], rescaled)}, {rescaled}});
    }
  }

  /// The kernel keeps a copy for good of each operand whose rows are not what it sums over.
  void transposeOutside(Operator &op) {
    OptionsOf<schema::BatchMatMulOptions> options(op);
    for (auto [id, isTurned] :
         llvm::zip(op.inputs, std::array{options->adj_x(), !options->adj_y()})) {
      if (!isTurned)
        continue;
      Ints perm = movingAxis(std::ssize(graph[id].shape), -1, -2);
      Id turned = copyOf(id);
      graph[turned].shape = pick(graph[id].shape, perm);
      graph.operators.push_back(
          {TRANSPOSE, {std::exchange(id, turned), graph.addInts(perm, "")}, {turned}});
    }
    op.options = optionsOf(schema::CreateBatchMatMulOptions, false, true, false);
  }

  /// The kernel takes the rows of a matrix from a tensor of any shape.
  void skipFlattening(Operator &op) {
    Id &input = op.inputs[0], source = beforeReshape(input);
    if (size_t rank = graph[source].shape.size();
        graph[input].shape.size() == 2 && rank > 0 && rank <= 4)
      input = source;
  }

  /// One step of one sample is the same whether the time or the batch comes first.
  void skipTurning(Operator &op) {
    const Slot &x = graph[op.inputs[0]];
    const Slot &y = graph[op.outputs[0]];
    Id source = beforeReshape(op.inputs[0]);
    if (x.shape.size() != 3 || x.shape[1] != 1 || y.shape[0] != 1 || !graph[op.inputs[1]].data ||
        graph[source].shape != Ints{1, x.shape[0], x.shape[2]})
      return;
    Ints starts = pick(graph[op.inputs[1]].data.toVector<int64_t>(), {1, 0, 2});
    op.inputs = {source, graph.addInts(starts, ""), op.inputs[2]};
  }

  Id beforeReshape(Id id) const {
    if (writers[id] < 0 || old[writers[id]].code != RESHAPE)
      return id;
    Id source = old[writers[id]].inputs[0];
    return graph[source].quantization == graph[id].quantization ? source : id;
  }

  Subgraph &graph;
  std::vector<int> writers;
  std::vector<Operator> old;
};

} // namespace

void mendOperators(Subgraph &graph) { Mender(graph).run(); }

void join(Subgraph &graph, Ids parts, int64_t axis, Id result) {
  constexpr size_t kMostParts = 10;
  while (parts.size() > kMostParts) {
    Ids groups;
    for (size_t start = 0; start < parts.size(); start += kMostParts) {
      Ids group(ArrayRef(parts).drop_front(start).take_front(kMostParts));
      Slot joined = graph[result];
      joined.shape[axis] = 0;
      for (Id id : group)
        joined.shape[axis] += graph[id].shape[axis];
      groups.push_back(group.size() == 1 ? group[0] : graph.add(joined));
      if (group.size() > 1)
        join(graph, group, axis, groups.back());
    }
    parts = groups;
  }
  graph.operators.push_back(
      {CONCATENATION,
       parts,
       {result},
       optionsOf(schema::CreateConcatenationOptions, axis, Activation::NONE)});
}

} // namespace lathe::tflite::writer::micro
