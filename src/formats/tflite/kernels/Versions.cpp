#include "formats/tflite/kernels/Versions.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

/// The version in which a kernel came to take each type, and tensors of more than four axes.
struct Row {
  Code code;
  int8_t int8 = 1, int16 = 1, boolean = 1, int32 = 1, int64 = 1, highRank = 1;
};

constexpr Row kRows[] = {
    {ABS, 2, 3, 1, 5},
    {ADD, 2, 3, 1, 1, 4},
    {ARG_MAX, 2},
    {ARG_MIN, 2},
    {AVERAGE_POOL_2D, 2, 3},
    {BATCH_MATMUL, 2, 3},
    {BATCH_TO_SPACE_ND, 2},
    {BROADCAST_TO, 3, 3},
    {CONCATENATION, 2, 3},
    {CONV_2D, 3, 4},
    {DEPTHWISE_CONV_2D, 3, 5},
    {DEPTH_TO_SPACE, 2},
    {DEQUANTIZE, 2, 3},
    {DIV, 1, 1, 1, 1, 1, 2},
    {EXP, 2, 2},
    {FILL, 3, 3, 2},
    {FULLY_CONNECTED, 4, 7},
    {GATHER, 2, 4, 3},
    {GATHER_ND, 1, 3, 5},
    {GELU, 2},
    {LEAKY_RELU, 1, 2},
    {LOG, 2},
    {LOGISTIC, 2, 3},
    {LOG_SOFTMAX, 2},
    {MAXIMUM, 2, 4, 1, 1, 1, 3},
    {MAX_POOL_2D, 2, 3},
    {MEAN, 2, 3},
    {MINIMUM, 2, 4, 1, 1, 1, 3},
    {MIRROR_PAD, 2},
    {MUL, 2, 4, 1, 1, 5},
    {PAD, 2, 3, 1, 1, 1, 4},
    {PADV2, 2, 3, 1, 1, 1, 4},
    {REDUCE_MAX, 2, 3},
    {REDUCE_MIN, 2, 3},
    {RELU, 2, 3},
    {RELU6, 2, 3},
    {RESIZE_BILINEAR, 2, 4},
    {RESIZE_NEAREST_NEIGHBOR, 2, 4},
    {REVERSE_V2, 3, 1, 2},
    {RSQRT, 2},
    {SIGN, 1, 1, 1, 2},
    {SLICE, 2, 4, 1, 1, 1, 5},
    {SOFTMAX, 2, 3},
    {SPACE_TO_BATCH_ND, 2},
    {SPACE_TO_DEPTH, 2},
    {SQUARED_DIFFERENCE, 2},
    {STRIDED_SLICE, 2, 1, 3, 1, 1, 4},
    {SUB, 2, 5, 1, 1, 4, 3},
    {SUM, 2},
    {TANH, 2, 3},
    {TILE, 3},
    {TRANSPOSE, 2, 5, 3, 1, 1, 4},
};

constexpr std::pair<DType, int> kCasts[] = {{U32, 2}, {I8, 3},  {U16, 4},
                                            {F16, 5}, {F64, 5}, {BF16, 7}};

int byType(const Operator &op, const Slot &input, const Slot &result) {
  const Row *row = llvm::find_if(kRows, [&](const Row &row) { return row.code == op.code; });
  if (row == std::end(kRows))
    return 1;
  int version = result.shape.size() > 4 ? row->highRank : 1;
  for (auto [type, since] : {std::pair(I8, row->int8),
                             {I16, row->int16},
                             {Bool, row->boolean},
                             {I32, row->int32},
                             {I64, row->int64}})
    if (type == input.dtype)
      version = std::max<int>(version, since);
  return version;
}

int byFeature(const Operator &op, const Subgraph &graph, const Slot &input, const Slot &result) {
  auto hasChannels = [&](int position) {
    return graph[op.inputs[position]].quantization.scales.size() > 1;
  };
  if (op.biasType == schema::TensorType::INT32)
    return op.code == CONV_2D ? 8 : 11;
  switch (op.code) {
  case BROADCAST_TO:
    return 2;
  case CAST:
    for (auto [type, since] : llvm::reverse(kCasts))
      if (input.dtype == type || result.dtype == type)
        return since;
    return 1;
  case CONV_2D:
    return op.isHybrid ? 5 : 1;
  case FULLY_CONNECTED:
    return !op.isHybrid ? 1 : hasChannels(1) ? 12 : 9;
  case DEQUANTIZE:
    return hasChannels(0) ? 5 : input.dtype == F16 ? 3 : 1;
  case QUANTIZE:
    return result.dtype == I16 ? 2 : 1;
  case MUL:
    return result.quantization &&
                   input.quantization.scales[0] * graph[op.inputs[1]].quantization.scales[0] >=
                       result.quantization.scales[0]
               ? 3
               : 1;
  case GELU:
  case RELU:
    return input.dtype == U8 ? 2 : 1;
  case TRANSPOSE:
    return input.shape.size() > 5 ? 6 : 1;
  case TRANSPOSE_CONV:
    return op.isHybrid                         ? 5
           : op.activation != Activation::NONE ? 4
           : op.inputs.size() > 3              ? 3
           : graph[op.inputs[1]].dtype == I8   ? 2
                                               : 1;
  default:
    return 1;
  }
}

} // namespace

int32_t versionOf(const Operator &op, const Subgraph &graph) {
  if (op.inputs.empty() || op.outputs.empty())
    return op.version;
  const Slot &input = graph[op.inputs[0]], &result = graph[op.outputs[0]];
  return std::max({op.version, byType(op, input, result), byFeature(op, graph, input, result)});
}

} // namespace lathe::tflite::writer
