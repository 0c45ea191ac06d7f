#include "passes/legalize/PoolNan.h"

#include "ir/analysis/Work.h"
#include "passes/legalize/Decisions.h"

namespace lathe {

/// Whether a NaN that comes to `op` leaves the ops that lead to a layer. In a stream, those may
/// include a variable.
static bool showsNan(mlir::Operation *op) {
  if (isa<PadOp>(op))
    return !feedsOnlyLayers(op->getResult(0));
  return !op->hasTrait<Pointwise>() && !op->hasTrait<MovesElements>() &&
         !isa<QuantizeOp, ShapeOp, AssignOp>(op) && multiplicationsOf(op) == 0;
}

bool mustKeepNan(PoolOp op, Ranges &ranges) {
  return ranges.pastLayers(op.getInput()).mayBeNan &&
         (reaches(op.getResult(), showsNan) || reachesDecision(op.getResult()));
}

} // namespace lathe
