#include "quantize/TinyWeights.h"

#include "ir/Ops.h"
#include "ir/Rewrite.h"
#include "quantize/Channels.h"
#include "quantize/Shrink.h"

namespace lathe::quant {

/// With a peak below this, much of a tensor is subnormal in float16, as are the scales of blocks.
static constexpr float kTiny = 0x1p-10F;

static Replacement lift(mlir::Operation *op) {
  if (!isa<DenseOp, ConvOp, ConvTransposeOp>(op))
    return {};
  Vals operands(op->getOperands());
  Tensor weights = operands[1].constant();
  // One channel rules out most layers.
  if (!weights || weights.dtype() != DType::F32 || weights.size() <= kLeastWeights ||
      peakOf(weights.slice(0, 0, 1)) >= kTiny)
    return {};
  float peak = peakOf(weights);
  if (peak >= kTiny || !std::isnormal(peak))
    return {};
  double gain = std::ldexp(1.0, -std::ilogb(peak));
  Val y = reemit(op, {operands[0], operands[1] * gain}).front() * (1 / gain);
  // The bias stays as it is, since it may be of any size.
  return operands.size() > 2 ? y + operands[2] : y;
}

void liftTinyWeights(mlir::ModuleOp program) { rewrite(program, lift); }

} // namespace lathe::quant
