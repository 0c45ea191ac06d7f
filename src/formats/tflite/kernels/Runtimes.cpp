#include "formats/tflite/kernels/Runtimes.h"

#include "formats/tflite/kernels/Versions.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

/// The releases that people know by another name than TensorFlow Lite 2.N.
constexpr std::pair<int, StringRef> kLiteRtNames[] = {
    {21, "LiteRT 2.1.2"}, {22, "LiteRT 2.1.6"}, {23, "LiteRT 2.2"}};
constexpr int kOldestRelease = 14;

class Mender {
public:
  explicit Mender(Subgraph &graph) : graph(graph) {}

  void run() {
    std::vector<Operator> unmended = std::exchange(graph.operators, {});
    graph.operators.reserve(unmended.size());
    for (Operator &op : unmended) {
      if (op.code == DEQUANTIZE && graph[op.inputs[0]].dtype == F16 && graph[op.inputs[0]].data)
        halves[op.outputs[0]] = op.inputs[0];
      if (op.code == BATCH_MATMUL)
        keepFromXnnpack(op);
      if (op.code == CONV_2D && op.isHybrid)
        tellScalesApart(graph[op.inputs[1]].quantization.scales);
      std::optional<Operator> after;
      if (llvm::is_contained({CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED}, op.code))
        after = matchBias(op);
      graph.operators.push_back(std::move(op));
      if (after)
        graph.operators.push_back(std::move(*after));
    }
    graph.prune();
  }

private:
  /// Up to 2.16, equal scales pass for one scale, and then for a kernel that wants other operands.
  static void tellScalesApart(std::vector<float> &scales) {
    if (scales.size() > 1 && llvm::all_equal(scales))
      scales.back() = std::nextafter(scales.back(), 0.0F);
  }

  /// From LiteRT 2.0 to 2.1.2, XNNPACK takes this product and ignores the zero point of its right
  /// operand. Later ones leave it alone, as all do if the left names an axis for its one scale.
  void keepFromXnnpack(Operator &op) {
    if (graph[op.inputs[1]].quantization.isSymmetric() || graph[op.inputs[0]].dtype != I8)
      return;
    Slot left = graph[op.inputs[0]];
    left.quantization.axis = 1;
    Id marked = graph.add(left);
    if (!left.data)
      graph.operators.push_back({QUANTIZE, {op.inputs[0]}, {marked}});
    op.inputs[0] = marked;
  }

  /// In TensorFlow 2.19, XNNPACK reads a bias as float16 just if the weights are, except that a
  /// dense layer may keep a float32 one. It returns an ADD of a bias that float16 cannot hold.
  std::optional<Operator> matchBias(Operator &op) {
    Id given = op.inputs.size() > 2 ? op.inputs[2] : kAbsent;
    if (given == kAbsent || graph[given].dtype != F32)
      return std::nullopt;
    Slot bias = graph[given];
    if (!halves.contains(op.inputs[1])) {
      if (halves.contains(given))
        op.inputs[2] = graph.addConstant(graph[halves[given]].data.cast(F32), bias.name);
      return std::nullopt;
    }
    if (op.code == FULLY_CONNECTED || !bias.data)
      return std::nullopt;
    Tensor narrow = bias.data.cast(F16);
    if (narrow.toVector<float>() == bias.data.toVector<float>()) {
      op.inputs[2] = graph.addWidened(narrow, bias.name);
      return std::nullopt;
    }
    op.inputs[2] = graph.addWidened(Tensor::zeros(F16, bias.shape), bias.name + "/none");
    Id result = std::exchange(op.outputs[0], graph.add(graph[op.outputs[0]]));
    graph[op.outputs[0]].name += "/unbiased";
    return Operator{.code = ADD,
                    .inputs = {op.outputs[0], given},
                    .outputs = {result},
                    .options = optionsOf(schema::CreateAddOptions, &Operator::activation, false),
                    .activation = std::exchange(op.activation, Activation::NONE)};
  }

  Subgraph &graph;
  /// For a float32 slot, the float16 constant that it is widened from.
  llvm::DenseMap<Id, Id> halves;
};

} // namespace

void avoidOldFaults(Subgraph &graph) { Mender(graph).run(); }

Runtime oldestRuntimeFor(const Graph &graph) {
  int oldest = kOldestRelease;
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Operator &op : subgraph.operators)
      for (Arrival arrival : builtinOf(op.code).arrivals)
        if (arrival.release > oldest && versionOf(op, subgraph) >= arrival.version)
          oldest = arrival.release;
  Runtime runtime = {format("2.{0}.0", oldest), format("TensorFlow Lite 2.{0}", oldest)};
  for (auto [release, name] : kLiteRtNames)
    if (release == oldest)
      runtime.name = name;
  return runtime;
}

} // namespace lathe::tflite::writer
