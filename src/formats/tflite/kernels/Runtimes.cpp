#include "formats/tflite/kernels/Runtimes.h"

#include "formats/tflite/kernels/Versions.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

/// Oldest first.
constexpr Runtime kRuntimes[] = {{"2.14.0", "TensorFlow Lite 2.14"},
                                 {"2.15.0", "TensorFlow Lite 2.15"},
                                 {"2.16.0", "TensorFlow Lite 2.16"},
                                 {"2.17.0", "TensorFlow Lite 2.17"},
                                 {"2.18.0", "TensorFlow Lite 2.18"},
                                 {"2.19.0", "TensorFlow Lite 2.19"},
                                 {"2.21.0", "LiteRT 2.1.2"},
                                 {"2.22.0", "LiteRT 2.1.6"},
                                 {"2.23.0", "LiteRT 2.2"}};

/// A version of a kernel that the first of `kRuntimes` lacks, and the runtime that brought it. An
/// operator that is kept from a TFLite source may have any version.
struct Arrival {
  Code code;
  int32_t version;
  StringRef runtime;
};

constexpr Arrival kArrivals[] = {
    {ADD, 6, "2.23.0"},
    {BROADCAST_TO, 4, "2.23.0"},
    {CAST, 6, "2.15.0"},
    {CAST, 7, "2.19.0"},
    {CAST, 8, "2.21.0"},
    {CAST, 9, "2.23.0"},
    {CONCATENATION, 5, "2.21.0"},
    {CONCATENATION, 6, "2.23.0"},
    {CONV_2D, 8, "2.15.0"},
    {COS, 2, "2.23.0"},
    {DEQUANTIZE, 6, "2.18.0"},
    {DEQUANTIZE, 7, "2.21.0"},
    {DEQUANTIZE, 8, "2.22.0"},
    {DEQUANTIZE, 9, "2.23.0"},
    {DILATE, 1, "2.15.0"},
    {DYNAMIC_UPDATE_SLICE, 2, "2.17.0"},
    {DYNAMIC_UPDATE_SLICE, 3, "2.19.0"},
    {DYNAMIC_UPDATE_SLICE, 4, "2.21.0"},
    {DYNAMIC_UPDATE_SLICE, 6, "2.22.0"},
    {EMBEDDING_LOOKUP, 4, "2.18.0"},
    {EMBEDDING_LOOKUP, 5, "2.21.0"},
    {EQUAL, 5, "2.21.0"},
    {FILL, 5, "2.23.0"},
    {FULLY_CONNECTED, 11, "2.15.0"},
    {FULLY_CONNECTED, 12, "2.17.0"},
    {FULLY_CONNECTED, 13, "2.18.0"},
    {FULLY_CONNECTED, 14, "2.21.0"},
    {GATHER, 7, "2.15.0"},
    {GATHER, 8, "2.23.0"},
    {GATHER_ND, 5, "2.16.0"},
    {GATHER_ND, 6, "2.23.0"},
    {GELU, 3, "2.23.0"},
    {LOG, 2, "2.15.0"},
    {MUL, 8, "2.23.0"},
    {NOT_EQUAL, 4, "2.21.0"},
    {PACK, 5, "2.23.0"},
    {PAD, 5, "2.21.0"},
    {PAD, 6, "2.23.0"},
    {PADV2, 5, "2.21.0"},
    {PADV2, 6, "2.23.0"},
    {QUANTIZE, 4, "2.21.0"},
    {REDUCE_WINDOW, 1, "2.15.0"},
    {REVERSE_V2, 4, "2.23.0"},
    {RSQRT, 3, "2.15.0"},
    {SIN, 2, "2.23.0"},
    {SLICE, 7, "2.21.0"},
    {SLICE, 8, "2.23.0"},
    {SOFTMAX, 4, "2.23.0"},
    {SPLIT, 5, "2.23.0"},
    {SPLIT_V, 3, "2.23.0"},
    {SQRT, 2, "2.21.0"},
    {STABLEHLO_ADD, 1, "2.16.0"},
    {STABLEHLO_AND, 1, "2.17.0"},
    {STABLEHLO_CBRT, 1, "2.17.0"},
    {STABLEHLO_GATHER, 1, "2.16.0"},
    {STABLEHLO_MAXIMUM, 1, "2.16.0"},
    {STABLEHLO_MINIMUM, 1, "2.16.0"},
    {STABLEHLO_MULTIPLY, 1, "2.16.0"},
    {STABLEHLO_PAD, 1, "2.16.0"},
    {STABLEHLO_RNG_BIT_GENERATOR, 1, "2.15.0"},
    {STABLEHLO_SHIFT_LEFT, 1, "2.17.0"},
    {TRANSPOSE, 7, "2.15.0"},
    {TRANSPOSE, 8, "2.22.0"},
    {TRANSPOSE, 9, "2.23.0"},
    {TRANSPOSE_CONV, 5, "2.17.0"},
    {UNPACK, 5, "2.22.0"},
    {UNPACK, 6, "2.23.0"},
};

class Mender {
public:
  explicit Mender(Subgraph &graph) : graph(graph) {}

  void run() {
    for (Operator &op : std::exchange(graph.operators, {})) {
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

  Id addWidened(const Tensor &stored, const std::string &name) {
    Id real = graph.add({name, F32, Ints(stored.shape())});
    graph.operators.push_back({DEQUANTIZE, {graph.addConstant(stored, name)}, {real}});
    return real;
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
      op.inputs[2] = addWidened(narrow, bias.name);
      return std::nullopt;
    }
    op.inputs[2] = addWidened(Tensor::zeros(F16, bias.shape), bias.name + "/none");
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
  StringRef oldest = kRuntimes[0].version;
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Operator &op : subgraph.operators)
      for (const Arrival &arrival : kArrivals)
        if (arrival.code == op.code && versionOf(op, subgraph) >= arrival.version)
          oldest = std::max(oldest, arrival.runtime);
  return *llvm::find_if(kRuntimes, [&](const Runtime &one) { return one.version == oldest; });
}

} // namespace lathe::tflite::writer
