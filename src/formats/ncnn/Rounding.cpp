#include "formats/ncnn/Rounding.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"

namespace lathe::ncnn {

constexpr double kLeastPeak = 0x1p-100;
constexpr float kStepPerPeak = 1.0F / INT8_MAX;

Val toLevels(Val x, Val step) {
  return quantize(x, step, scalarOf(DType::I8, 0), -INT8_MAX, INT8_MAX);
}

Val fromLevels(Val levels, Val step) { return dequantize(levels, step, scalarOf(DType::I8, 0)); }

Val rowSteps(Val x) {
  return clamp(reduce(Combiner::Max, abs(x), -1, true), kLeastPeak, kInfinity) *
         double{kStepPerPeak};
}

bool isRowSteps(Val step, Val x) {
  BinaryOp product = definedBy(step, Binary::Mul);
  if (!product || Val(product.getRhs()).splat() != kStepPerPeak)
    return false;
  auto floor = product.getLhs().getDefiningOp<ClampOp>();
  if (!floor || floor.getMin() != kLeastPeak || floor.getMax() != kInfinity)
    return false;
  auto peak = floor.getInput().getDefiningOp<ReduceOp>();
  if (!peak || peak.getCombiner() != Combiner::Max || step.rank() != x.rank() ||
      IntsRef(peak.getAxes()) != IntsRef(x.rank() - 1))
    return false;
  UnaryOp size = definedBy(peak.getInput(), Unary::Abs);
  return size && size.getInput() == x;
}

} // namespace lathe::ncnn
