// The rules are those of LiteRT's quantization specification.
#include "tflite/write/Fusions.h"
#include "tflite/write/Kernels.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

/// What an integer kernel asks of its result's quantization.
enum class Result : uint8_t {
  /// The inputs', and it rounds nothing, so it needs no QUANTIZE after it.
  Exact,
  Same,
  Any,
  /// One that covers `Rule::low` to `Rule::high`.
  Fixed,
  /// Any, and its second input holds weights.
  Weighted,
};

struct Rule {
  Code code;
  Result result;
  TypeSet types;
  /// How many of the first inputs are data. Zero stands for all.
  int data = 1;
  float low = 0, high = 0;
};

constexpr TypeSet kBytes{I8, U8}, kSigned{I8, I16}, kAll{I8, U8, I16};

constexpr Rule kRules[] = {
    {BATCH_TO_SPACE_ND, Result::Exact, kBytes},
    {BROADCAST_TO, Result::Exact, kAll},
    {CONCATENATION, Result::Exact, kAll, 0},
    {DEPTH_TO_SPACE, Result::Exact, kBytes},
    {GATHER, Result::Exact, kAll},
    {GATHER_ND, Result::Exact, kAll},
    {MAXIMUM, Result::Exact, kAll, 2},
    {MINIMUM, Result::Exact, kAll, 2},
    {MIRROR_PAD, Result::Exact, kBytes},
    {PAD, Result::Exact, kAll},
    {REDUCE_MAX, Result::Exact, kAll},
    {REDUCE_MIN, Result::Exact, kAll},
    {RESHAPE, Result::Exact, kAll},
    {RESIZE_NEAREST_NEIGHBOR, Result::Exact, kAll},
    {REVERSE_V2, Result::Exact, kAll},
    {SLICE, Result::Exact, kAll},
    {SPACE_TO_BATCH_ND, Result::Exact, kBytes},
    {SPACE_TO_DEPTH, Result::Exact, kBytes},
    {STRIDED_SLICE, Result::Exact, kAll},
    {TILE, Result::Exact, kBytes},
    {TRANSPOSE, Result::Exact, kAll},
    {MAX_POOL_2D, Result::Exact, kAll},
    {AVERAGE_POOL_2D, Result::Same, kAll},
    {RESIZE_BILINEAR, Result::Same, kAll},
    {ABS, Result::Any, kSigned},
    {ADD, Result::Any, kAll, 2},
    {BATCH_MATMUL, Result::Any, kSigned, 2},
    {EXP, Result::Any, kSigned},
    {GELU, Result::Any, kBytes},
    {HARD_SWISH, Result::Any, kBytes},
    {LEAKY_RELU, Result::Any, kAll},
    {MEAN, Result::Any, kAll},
    {MUL, Result::Any, kAll, 2},
    {PRELU, Result::Any, kBytes, 2},
    {RELU, Result::Any, kAll},
    {RELU6, Result::Any, kAll},
    {RELU_N1_TO_1, Result::Any, kBytes},
    {RSQRT, Result::Any, {I8}},
    {SQUARED_DIFFERENCE, Result::Any, {I8}, 2},
    {SUB, Result::Any, kAll, 2},
    {SUM, Result::Any, {I8}},
    {LOGISTIC, Result::Fixed, kAll, 1, 0, 1},
    {SOFTMAX, Result::Fixed, kAll, 1, 0, 1},
    {TANH, Result::Fixed, kAll, 1, -1, 1},
    {LOG_SOFTMAX, Result::Fixed, kBytes, 1, -255.0F / 16, 1.0F / 16},
    {CONV_2D, Result::Weighted, kAll},
    {DEPTHWISE_CONV_2D, Result::Weighted, kAll},
    {FULLY_CONNECTED, Result::Weighted, kAll},
    {TRANSPOSE_CONV, Result::Weighted, kAll},
};

/// XNNPACK and the fixed-point multipliers stop at this ratio of an input's step to the result's.
constexpr float kLargestRescale = 256;

Quantization covering(DType type, float low, float high) {
  if (type == I16)
    return {{1.0F / 32768}, {0}};
  float scale = (high - low) / 256;
  return {{scale}, {std::lround(-low / scale) - (type == I8 ? 128 : 0)}};
}

bool holdSame(const Slot &a, const Slot &b) {
  return a.dtype == b.dtype && a.quantization == b.quantization;
}

bool canRequantize(DType from, DType to) {
  return (kBytes.has(from) && kBytes.has(to)) || (kSigned.has(from) && kSigned.has(to));
}

/// Whether `weights` are constant int8 as the kernel of `op` takes them.
bool areSymmetricWeights(const Slot &weights, const Operator &op) {
  const Quantization &quantization = weights.quantization;
  return weights.data && weights.dtype == I8 && quantization.isSymmetric() &&
         (quantization.isPerTensor() ||
          quantization.axis == (op.code == DEPTHWISE_CONV_2D ? 3 : 0));
}

class Fuser {
public:
  explicit Fuser(Subgraph &graph) : graph(graph) {
    std::vector<int> readers = graph.countReaders();
    for (const Operator &op : graph.operators)
      if (op.code == QUANTIZE && readers[op.inputs[0]] == 1)
        quantized[op.inputs[0]] = op.outputs[0];
  }

  void run() {
    for (Operator &op : std::exchange(graph.operators, {})) {
      for (Id &id : op.inputs)
        id = aliases.lookup_or(id, id);
      const Rule *rule = llvm::find_if(kRules, [&](const Rule &r) { return r.code == op.code; });
      if (op.code == QUANTIZE)
        requantize(std::move(op));
      else if (rule == std::end(kRules) || !fuse(op, *rule))
        keep(std::move(op));
    }
    graph.prune();
  }

private:
  /// The integer slot that a float one was dequantized from.
  Id storedOf(Id id) const { return stored.lookup_or(id, kAbsent); }

  void keep(Operator op) {
    if (op.code == DEQUANTIZE && graph[op.inputs[0]].quantization)
      stored[op.outputs[0]] = op.inputs[0];
    if (llvm::is_contained({SHAPE, ARG_MAX, ARG_MIN}, op.code))
      if (Id source = storedOf(op.inputs[0]);
          source != kAbsent && kBytes.has(graph[source].dtype) && !graph[source].data)
        op.inputs[0] = source;
    graph.operators.push_back(std::move(op));
  }

  void requantize(Operator op) {
    Id source = storedOf(op.inputs[0]), result = op.outputs[0];
    if (source == result)
      return;
    if (source != kAbsent && graph[source].quantization.isPerTensor()) {
      if (holdSame(graph[source], graph[result]) && !llvm::is_contained(graph.outputs, result)) {
        aliases[result] = source;
        return;
      }
      if (canRequantize(graph[source].dtype, graph[result].dtype))
        op.inputs[0] = source;
    }
    keep(std::move(op));
  }

  /// A slot with the shape of `shaped` and the quantization of `model`.
  Id addLike(Id shaped, Id model) {
    return graph.add({graph[shaped].name,
                      graph[model].dtype,
                      graph[shaped].shape,
                      {},
                      graph[model].quantization});
  }

  /// The bias in steps of the accumulator, or nothing if it is not constant or does not fit.
  std::optional<Slot> quantizeBias(const Slot &bias, const Slot &input, const Slot &weights) const {
    if (!bias.data)
      return std::nullopt;
    DType type = input.dtype == I16 ? I64 : I32;
    Quantization quantization;
    for (float scale : weights.quantization.scales)
      quantization.scales.push_back(scale * input.quantization.scales[0]);
    quantization.zeroPoints.resize(quantization.scales.size());
    SmallVector<double, 6> steps = bias.data.toVector<double>();
    for (auto [channel, value] : llvm::enumerate(steps)) {
      value = std::round(value / quantization.scales[channel % quantization.scales.size()]);
      if (!(std::abs(value) < (type == I32 ? 0x1p31 : 0x1p39)))
        return std::nullopt;
    }
    return Slot{bias.name, type, bias.shape, Tensor::of<double>(steps).cast(type), quantization};
  }

  bool takeWeights(Operator &op, const Slot &input, const Slot &result) {
    Id id = storedOf(op.inputs[1]);
    if (id == kAbsent)
      return false;
    const Slot &weights = graph[id];
    if (input.dtype == U8 ? weights.dtype != U8 || !weights.quantization.isPerTensor()
                          : !areSymmetricWeights(weights, op))
      return false;
    if (*llvm::max_element(weights.quantization.scales) * input.quantization.scales[0] >=
        kLargestRescale * result.quantization.scales[0])
      return false;
    op.inputs[1] = id;
    size_t position = op.code == TRANSPOSE_CONV ? 3 : 2;
    if (position >= op.inputs.size() || op.inputs[position] == kAbsent)
      return true;
    std::optional<Slot> bias = quantizeBias(graph[op.inputs[position]], input, weights);
    if (bias)
      op.inputs[position] = graph.add(*bias);
    return bias.has_value();
  }

  /// Whether the kernel can write `result` from `data`. It completes the operands of `op`.
  bool fits(Operator &op, const Rule &rule, MutableArrayRef<Id> data, Id result) {
    const Slot &to = graph[result];
    auto all = [&](auto holds) {
      return llvm::all_of(data, [&](Id id) { return holds(graph[id]); });
    };
    if (!all([&](const Slot &from) { return from.dtype == to.dtype; }))
      return false;
    switch (rule.result) {
    case Result::Exact:
    case Result::Same:
      // Requantizing before a concatenation gives the same as after it.
      if (op.code == CONCATENATION)
        for (Id &id : data)
          if (!holdSame(graph[id], to)) {
            graph.operators.push_back({QUANTIZE, {id}, {addLike(id, result)}});
            id = graph.operators.back().outputs[0];
          }
      return all([&](const Slot &from) { return holdSame(from, to); });
    case Result::Any:
      if (op.code == MUL || op.code == BATCH_MATMUL)
        return graph[data[0]].quantization.scales[0] * graph[data[1]].quantization.scales[0] <
               kLargestRescale * to.quantization.scales[0];
      return op.code == RSQRT || all([&](const Slot &from) {
               return from.quantization.scales[0] < kLargestRescale * to.quantization.scales[0];
             });
    case Result::Fixed:
      return to.quantization == covering(to.dtype, rule.low, rule.high);
    case Result::Weighted:
      return takeWeights(op, graph[data[0]], to);
    }
    return false;
  }

  bool fuse(Operator op, const Rule &rule) {
    auto data = MutableArrayRef(op.inputs).slice(op.code == TRANSPOSE_CONV ? 2 : 0,
                                                 rule.data ? rule.data : op.inputs.size());
    for (Id &id : data) {
      id = storedOf(id);
      if (id == kAbsent || !rule.types.has(graph[id].dtype) ||
          !graph[id].quantization.isPerTensor())
        return false;
    }
    Id real = op.outputs[0], result = quantized.lookup_or(real, kAbsent);
    if (result == kAbsent || !fits(op, rule, data, result)) {
      if (rule.result != Result::Exact || op.activation != Activation::NONE ||
          !llvm::all_of(data, [&](Id id) { return holdSame(graph[id], graph[data[0]]); }))
        return false;
      result = addLike(real, data[0]);
    }
    op.outputs = {result};
    keep(std::move(op));
    keep({DEQUANTIZE, {result}, {real}});
    return true;
  }

  Subgraph &graph;
  /// For a float slot, the integer one that it comes from, and the one that alone is made of it.
  llvm::DenseMap<Id, Id> stored, quantized;
  llvm::DenseMap<Id, Id> aliases;
};

} // namespace

void fuseQuantized(Subgraph &graph) {
  hoist(graph, {QUANTIZE}, {RESHAPE, TRANSPOSE, SLICE});
  Fuser(graph).run();
}

void fuseHybrid(Subgraph &graph) {
  std::vector<int> writers = graph.findWriters();
  for (Operator &op : graph.operators) {
    if (!llvm::is_contained({CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED}, op.code))
      continue;
    int writer = writers[op.inputs[1]];
    if (writer < 0 || graph.operators[writer].code != DEQUANTIZE)
      continue;
    Slot weights = graph[graph.operators[writer].inputs[0]];
    bool isGrouped = op.code == CONV_2D && graph[op.inputs[0]].shape.back() != weights.shape.back();
    if (isGrouped || !areSymmetricWeights(weights, op))
      continue;
    if (op.code != FULLY_CONNECTED) {
      // The convolution kernels want a scale for each channel.
      Quantization &quantization = weights.quantization;
      quantization.axis = op.code == CONV_2D ? 0 : 3;
      quantization.scales.resize(weights.shape[quantization.axis], quantization.scales[0]);
      quantization.zeroPoints.resize(quantization.scales.size());
    }
    op.inputs[1] = graph.add(weights);
    op.isHybrid = true;
  }
  graph.prune();
}

} // namespace lathe::tflite::writer
