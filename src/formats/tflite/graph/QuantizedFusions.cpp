#include "formats/tflite/graph/Fusions.h"
#include "formats/tflite/kernels/IntegerKernels.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

bool holdSame(const Slot &a, const Slot &b) {
  return a.dtype == b.dtype && a.quantization == b.quantization;
}

/// Whether no input can take a sum of int16 levels times `weights`, plus `bias`, out of 32 bits.
bool sumsFitInt32(const Tensor &weights, ArrayRef<double> bias) {
  int64_t length = weights.size() / weights.dim(0);
  bool fit = true;
  weights.withBytes([&](StringRef bytes) {
    for (auto [channel, steps] : llvm::enumerate(bias)) {
      int64_t sum = 0;
      for (char level : bytes.substr(channel * length, length))
        sum += std::abs(static_cast<int8_t>(level));
      fit &= static_cast<double>(sum) * 0x1p15 + std::abs(steps) < INT32_MAX;
    }
  });
  return fit;
}

/// Kernels turn an activation's bounds into levels, which must fit 32 bits.
void dropFarBounds(Operator &op, const Slot &result) {
  if (result.quantization.scales[0] > 0x1p-27)
    return;
  if (op.code == RELU6)
    op.code = RELU;
  if (op.code == RELU_N1_TO_1)
    op.code = QUANTIZE;
  if (op.activation == Activation::RELU6)
    op.activation = Activation::RELU;
  if (op.activation == Activation::RELU_N1_TO_1)
    op.activation = Activation::NONE;
}

/// Whether `weights` are constant int8 as the kernel of `op` takes them.
bool areSymmetricWeights(const Slot &weights, const Operator &op) {
  const Quantization &quantization = weights.quantization;
  return weights.data && weights.data.size() > 0 && weights.dtype == I8 &&
         quantization.isSymmetric() &&
         (quantization.isPerTensor() ||
          quantization.axis == (op.code == DEPTHWISE_CONV_2D ? 3 : 0));
}

class Fuser {
public:
  Fuser(Subgraph &graph, const Profile &profile) : graph(graph), profile(profile) {
    std::vector<int> readers = graph.countReaders();
    for (const Operator &op : graph.operators)
      if (op.code == QUANTIZE && readers[op.inputs[0]] == 1)
        quantized[op.inputs[0]] = op.outputs[0];
  }

  void run() {
    std::vector<Operator> unfused = std::exchange(graph.operators, {});
    graph.operators.reserve(unfused.size());
    for (Operator &op : unfused) {
      for (Id &id : op.inputs)
        id = aliases.lookup_or(id, id);
      if (op.code == QUANTIZE)
        requantize(std::move(op));
      else if (!fuse(op))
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
      if (Id source = storedOf(op.inputs[0]); source != kAbsent && !graph[source].data &&
                                              (op.code == SHAPE || kBytes.has(graph[source].dtype)))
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
      if (canRequantize(graph[source], graph[result]))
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

  /// Gives a layer its bias in steps of the accumulator, if that is constant and fits.
  bool takeBias(Operator &op, const Slot &input, const Slot &weights, const Slot &result) {
    size_t position = op.code == TRANSPOSE_CONV ? 3 : 2;
    bool isWide = input.dtype == I16;
    Id given = position < op.inputs.size() ? op.inputs[position] : kAbsent;
    if (given == kAbsent && !isWide)
      return true;
    // Without an int64 bias, the int16 kernel of a dense layer adds up in 32 bits.
    Slot bias = given != kAbsent ? graph[given]
                                 : Slot{result.name + "/bias",
                                        F32,
                                        {weights.shape[0]},
                                        Tensor::zeros(F32, weights.shape[0])};
    if (!bias.data)
      return false;
    Quantization &quantization = bias.quantization;
    for (float scale : weights.quantization.scales)
      quantization.scales.push_back(scale * input.quantization.scales[0]);
    quantization.zeroPoints.resize(quantization.scales.size());
    SmallVector<double, 6> steps = bias.data.toVector<double>();
    for (auto [channel, value] : llvm::enumerate(steps)) {
      float step = quantization.scales[channel % quantization.scales.size()];
      value = std::round(value / step);
      if (!std::isnormal(step) || !(std::abs(value) < (isWide ? 0x1p39 : 0x1p31)))
        return false;
    }
    // Only the kernels with 32 bits are optimized.
    if (isWide && (op.code == CONV_2D || op.code == FULLY_CONNECTED) &&
        *llvm::max_element(quantization.scales) < result.quantization.scales[0] / 2 &&
        sumsFitInt32(weights.data, steps))
      op.biasType = schema::TensorType::INT32;
    bias.dtype = isWide && op.biasType != schema::TensorType::INT32 ? I64 : I32;
    bias.data = Tensor::of<double>(steps).cast(bias.dtype);
    op.inputs.resize(position + 1);
    op.inputs[position] = graph.add(bias);
    return true;
  }

  bool takeWeights(Operator &op, const Builtin &kernel, const Slot &input, const Slot &result) {
    Id id = storedOf(op.inputs[1]);
    if (id == kAbsent)
      return false;
    const Slot &weights = graph[id];
    if (input.dtype == U8 ? weights.dtype != U8 || !weights.quantization.isPerTensor()
                          : !areSymmetricWeights(weights, op))
      return false;
    op.inputs[1] = id;
    return takesScales(kernel, input, weights, result) && takeBias(op, input, weights, result);
  }

  /// Whether the kernel can write `result` from the inputs at the positions `data`. It completes
  /// the operands of `op`.
  bool fits(Operator &op, const Builtin &kernel, IntsRef data, Id result) {
    const Slot &to = graph[result];
    auto all = [&](auto holds) {
      return llvm::all_of(data, [&](int64_t at) { return holds(graph[op.inputs[at]]); });
    };
    if (!all([&](const Slot &from) { return from.dtype == to.dtype; }))
      return false;
    const Slot &first = graph[op.inputs[data.front()]], &last = graph[op.inputs[data.back()]];
    if (kernel.integer.result == Result::Weighted)
      return takeWeights(op, kernel, first, to);
    // Requantizing before a concatenation gives the same as after it.
    if (op.code == CONCATENATION && all([&](const Slot &from) { return canRequantize(from, to); }))
      for (Id &id : op.inputs)
        if (!holdSame(graph[id], to)) {
          graph.operators.push_back({QUANTIZE, {id}, {addLike(id, result)}});
          id = graph.operators.back().outputs[0];
        }
    bool keepsGrid =
        kernel.integer.result == Result::Exact || kernel.integer.result == Result::Same;
    return takesScales(kernel, first, last, to) &&
           (!keepsGrid || all([&](const Slot &from) { return holdSame(from, to); }));
  }

  bool fuse(Operator op) {
    if (op.code == SQUARE)
      op = {MUL,
            {op.inputs[0], op.inputs[0]},
            op.outputs,
            optionsOf(schema::CreateMulOptions, Activation::NONE)};
    const Builtin &kernel = builtinOf(op.code);
    Ints data;
    for (auto [position, id] : llvm::enumerate(op.inputs)) {
      if (!kernel.data.has(position))
        continue;
      data.push_back(static_cast<int64_t>(position));
      id = storedOf(id);
      if (id == kAbsent || !profile.hasIntegers(op.code, graph[id].dtype) ||
          !graph[id].quantization.isPerTensor())
        return false;
    }
    if (data.empty())
      return false;
    Id real = op.outputs[0], result = quantized.lookup_or(real, kAbsent);
    if (result == kAbsent || !fits(op, kernel, data, result)) {
      Id first = op.inputs[data.front()];
      auto isLikeFirst = [&](int64_t at) { return holdSame(graph[op.inputs[at]], graph[first]); };
      if (kernel.integer.result != Result::Exact || op.activation != Activation::NONE ||
          !llvm::all_of(data, isLikeFirst))
        return false;
      result = addLike(real, first);
    }
    dropFarBounds(op, graph[result]);
    op.outputs = {result};
    keep(std::move(op));
    keep({DEQUANTIZE, {result}, {real}});
    return true;
  }

  Subgraph &graph;
  const Profile &profile;
  /// For a float slot, the integer one that it comes from, and the one that alone is made of it.
  llvm::DenseMap<Id, Id> stored, quantized;
  llvm::DenseMap<Id, Id> aliases;
};

} // namespace

void fuseQuantized(Subgraph &graph, const Profile &profile) {
  hoist(graph, {QUANTIZE}, {RESHAPE, TRANSPOSE, SLICE, PAD, SPACE_TO_DEPTH});
  Fuser(graph, profile).run();
}

void fuseHybrid(Subgraph &graph) {
  std::vector<int> writers = graph.findWriters();
  for (Operator &op : graph.operators) {
    // XNNPACK has no hybrid depthwise kernel, but it widens such weights once, as it loads them.
    if (!llvm::is_contained({CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV}, op.code))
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
      quantization.axis = 0;
      quantization.scales.resize(weights.shape[0], quantization.scales[0]);
      quantization.zeroPoints.resize(quantization.scales.size());
    }
    op.inputs[1] = graph.add(weights);
    op.isHybrid = true;
  }
  graph.prune();
}

} // namespace lathe::tflite::writer
