#include "formats/tflite/kernels/Versions.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

constexpr std::pair<DType, int> kCasts[] = {{U32, 2}, {I8, 3},  {U16, 4},
                                            {F16, 5}, {F64, 5}, {BF16, 7}};

int byType(const Operator &op, const Slot &input, const Slot &result) {
  const Versions &row = builtinOf(op.code).versions;
  int version = result.shape.size() > 4 ? row.highRank : 1;
  for (auto [type, since] : {std::pair(I8, row.int8),
                             {I16, row.int16},
                             {Bool, row.boolean},
                             {I32, row.int32},
                             {I64, row.int64}})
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
  const Slot &input = graph[op.inputs[op.code == FILL]], &result = graph[op.outputs[0]];
  return std::max({op.version, byType(op, input, result), byFeature(op, graph, input, result)});
}

} // namespace lathe::tflite::writer
