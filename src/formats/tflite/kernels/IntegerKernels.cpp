// The limits are from the kernels' source: beyond them a kernel refuses the model, aborts, or
// overflows.
#include "formats/tflite/kernels/IntegerKernels.h"

#include "ir/analysis/Work.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

double stepOf(const Slot &slot) { return *llvm::max_element(slot.quantization.scales); }

/// The most steps that a byte is from its zero point.
double reachOf(const Slot &slot) {
  int64_t above = slot.quantization.zeroPoints[0] - (slot.dtype == I8 ? INT8_MIN : 0);
  return static_cast<double>(std::max(above, UINT8_MAX - above));
}

} // namespace

Quantization fixedResult(const Integer &kernel, DType type) {
  if (type == I16)
    return {{1.0F / 32768}, {0}};
  float scale = (kernel.high - kernel.low) / 256;
  return {{scale}, {std::lround(-kernel.low / scale) - (type == I8 ? 128 : 0)}};
}

bool takesScales(const Builtin &kernel, const Slot &first, const Slot &last, const Slot &result) {
  bool isWide = result.dtype == I16;
  double in = stepOf(first), other = stepOf(last), out = stepOf(result);
  double rescale = std::max(in, other) / out, product = in * other / out;
  // XNNPACK and the fixed-point multipliers stop at this ratio of an input's step to the result's.
  double limit = isWide ? 127 : 254, levels = isWide ? 0x1p15 : 0x1p8;
  if (kernel.integer.result == Result::Fixed &&
      result.quantization != fixedResult(kernel.integer, result.dtype))
    return false;
  if (kernel.integer.result == Result::Exact)
    return true;
  if (kernel.integer.result == Result::Weighted || kernel.code == BATCH_MATMUL)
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
  case MEAN:
  case SUM:
    return rescale < limit && elementsIn(first.shape) / elementsIn(result.shape) * levels *
                                      (kernel.code == SUM ? std::max(2 * rescale, 1.0) : 1) <
                                  0x1p31;
  case EXP:
    // The int16 table has a point for each 128 levels, and straight lines between them.
    return !isWide || in < 0x1p-10;
  case AVERAGE_POOL_2D:
  case RESIZE_BILINEAR:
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
