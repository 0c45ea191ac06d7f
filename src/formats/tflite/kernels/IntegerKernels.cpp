// The table is LiteRT's quantization specification. The limits on scales are from the kernels'
// source: beyond them a kernel refuses the model, aborts, or overflows.
#include "formats/tflite/kernels/IntegerKernels.h"

#include "ir/analysis/Work.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

constexpr TypeSet kBytes{I8, U8}, kSigned{I8, I16}, kAll{I8, U8, I16};

constexpr IntegerKernel kKernels[] = {
    {BATCH_TO_SPACE_ND, Result::Exact, kBytes},
    {BROADCAST_TO, Result::Exact, kAll},
    {CONCATENATION, Result::Exact, kAll, 0},
    {DEPTH_TO_SPACE, Result::Exact, kBytes},
    {DYNAMIC_UPDATE_SLICE, Result::Exact, {I8}, 0b11},
    {GATHER, Result::Exact, kAll},
    {GATHER_ND, Result::Exact, kAll},
    {MAXIMUM, Result::Exact, kAll, 0b11},
    {MINIMUM, Result::Exact, kAll, 0b11},
    {MIRROR_PAD, Result::Exact, kBytes},
    {PAD, Result::Exact, kAll},
    {PADV2, Result::Exact, kAll, 0b101},
    {REDUCE_MAX, Result::Exact, kAll},
    {REDUCE_MIN, Result::Exact, kAll},
    {RESHAPE, Result::Exact, kAll},
    {RESIZE_NEAREST_NEIGHBOR, Result::Exact, kAll},
    {REVERSE_V2, Result::Exact, kAll},
    {SELECT_V2, Result::Exact, kAll, 0b110},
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
    {ADD, Result::Any, kAll, 0b11},
    {BATCH_MATMUL, Result::Any, kSigned, 0b11},
    {ELU, Result::Any, {I8}},
    {EXP, Result::Any, kSigned},
    {GELU, Result::Any, kBytes},
    {HARD_SWISH, Result::Any, kBytes},
    {LEAKY_RELU, Result::Any, kAll},
    {LOG, Result::Any, {I8}},
    {MEAN, Result::Any, kAll},
    {MUL, Result::Any, kAll, 0b11},
    {PRELU, Result::Any, kBytes, 0b11},
    {RELU, Result::Any, kAll},
    {RELU6, Result::Any, kAll},
    {RELU_N1_TO_1, Result::Any, kBytes},
    {RSQRT, Result::Any, {I8}},
    {SQUARED_DIFFERENCE, Result::Any, {I8}, 0b11},
    {SUB, Result::Any, kAll, 0b11},
    {SUM, Result::Any, {I8}},
    {LOGISTIC, Result::Fixed, kAll, 1, 0, 1},
    {SOFTMAX, Result::Fixed, kAll, 1, 0, 1},
    {TANH, Result::Fixed, kAll, 1, -1, 1},
    {LOG_SOFTMAX, Result::Fixed, kBytes, 1, -255.0F / 16, 1.0F / 16},
    {CONV_2D, Result::Weighted, kAll},
    {DEPTHWISE_CONV_2D, Result::Weighted, kAll},
    {FULLY_CONNECTED, Result::Weighted, kAll},
    {TRANSPOSE_CONV, Result::Weighted, kAll, 0b100},
};

Quantization covering(DType type, float low, float high) {
  if (type == I16)
    return {{1.0F / 32768}, {0}};
  float scale = (high - low) / 256;
  return {{scale}, {std::lround(-low / scale) - (type == I8 ? 128 : 0)}};
}

double stepOf(const Slot &slot) { return *llvm::max_element(slot.quantization.scales); }

/// The most steps that a byte is from its zero point.
double reachOf(const Slot &slot) {
  int64_t above = slot.quantization.zeroPoints[0] - (slot.dtype == I8 ? INT8_MIN : 0);
  return static_cast<double>(std::max(above, UINT8_MAX - above));
}

} // namespace

const IntegerKernel *integerKernelFor(Code code) {
  const auto *found = llvm::find_if(kKernels, [&](const auto &row) { return row.code == code; });
  return found == std::end(kKernels) ? nullptr : found;
}

bool takesScales(const IntegerKernel &kernel, const Slot &first, const Slot &last,
                 const Slot &result) {
  bool isWide = result.dtype == I16;
  double in = stepOf(first), other = stepOf(last), out = stepOf(result);
  double rescale = std::max(in, other) / out, product = in * other / out;
  // XNNPACK and the fixed-point multipliers stop at this ratio of an input's step to the result's.
  double limit = isWide ? 127 : 254, levels = isWide ? 0x1p15 : 0x1p8;
  if (kernel.result == Result::Fixed &&
      result.quantization != covering(result.dtype, kernel.low, kernel.high))
    return false;
  if (kernel.result == Result::Exact)
    return true;
  if (kernel.result == Result::Weighted || kernel.code == BATCH_MATMUL)
    return product < limit;
  switch (kernel.code) {
  // The 8-bit kernels add the zero point in 16 bits, before they saturate.
  case ADD:
  case SUB:
    return isWide ? rescale < limit : (reachOf(first) * in + reachOf(last) * other) / out < 32500;
  case MUL:
    return isWide ? product < 1 : reachOf(first) * reachOf(last) * product < 32500;
  case SQUARED_DIFFERENCE:
    return std::max(in, other) * rescale < 4095;
  case PRELU:
    return in / out < limit && product < limit;
  case HARD_SWISH:
    return rescale < 127;
  case RSQRT:
    // A level below the zero point stops the run.
    return first.quantization.zeroPoints[0] == INT8_MIN && std::sqrt(in) * out > 0x1p-20 &&
           std::sqrt(in) * out < 0x1p10;
  case AVERAGE_POOL_2D:
    return true;
  case MEAN:
  case SUM:
    return rescale < limit && elementsIn(first.shape) / elementsIn(result.shape) * levels *
                                      (kernel.code == SUM ? std::max(2 * rescale, 1.0) : 1) <
                                  0x1p31;
  case RESIZE_BILINEAR:
    // The int16 kernel holds positions in 10 bits, which drift by many steps across an image.
    return !isWide;
  case EXP:
    // The int16 table has a point for each 128 levels, and straight lines between them.
    return !isWide || in < 0x1p-10;
  case ELU:
  case GELU:
  case LOG:
    return true;
  case LOGISTIC:
  case TANH:
    return in > 0x1p-28 && (!isWide || in < 1);
  case SOFTMAX:
  case LOG_SOFTMAX:
    return in > 0x1p-25 && (!isWide || in < 1);
  default:
    return rescale < limit;
  }
}

bool canRequantize(const Slot &from, const Slot &to) {
  auto areBoth = [&](TypeSet types) { return types.has(from.dtype) && types.has(to.dtype); };
  return (areBoth(kBytes) || areBoth(kSigned)) && stepOf(from) / stepOf(to) < 0x1p14;
}

} // namespace lathe::tflite::writer
