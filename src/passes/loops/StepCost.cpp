#include "passes/loops/StepCost.h"

#include "ir/analysis/Work.h"
#include "ir/rewrite/Fold.h"
#include "passes/loops/Batched.h"

namespace lathe {

StepCost::StepCost(WhileOp loop) {
  loop.getBody().walk([&](mlir::Operation *op) {
    if (isa<ConstantOp, YieldOp>(op))
      return;
    ++ops;
    if (auto draw = dyn_cast<RandomOp>(op))
      isSeeded |= draw.getSeed() != 0 || draw.getSeed2() != 0;
    hasRegions |= op->getNumRegions() > 0;
    work += isa<Computation>(op) && !op->hasTrait<MovesElements>() ? workOf(op) : 0;
    if (Tensor weights = op->hasTrait<SumsProducts>()
                             ? constantValue(op->getOperand(1), kMaxOpsOfWeights)
                             : Tensor())
      weightBytes += weights.size() * byteWidth(weights.dtype());
  });
  ops = std::max<int64_t>(ops, 1);
}

int64_t StepCost::mostCopies(int64_t maxWeightBytes) const {
  // Each copy of a seeded op would draw the same numbers.
  if (isSeeded)
    return 1;
  return std::max<int64_t>(
      1, std::min(kMaxOpsForSpeed / ops, maxWeightBytes / std::max<int64_t>(weightBytes, 1)));
}

} // namespace lathe
