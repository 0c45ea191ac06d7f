#include "passes/legalize/PoolNan.h"

#include "ir/analysis/Work.h"
#include "ir/build/Build.h"
#include "ir/rewrite/Rewrite.h"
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

bool replacesNan(SelectOp op) {
  UnaryOp test = definedBy(op.getCondition(), Unary::IsNan);
  return test && test.getInput() == op.getWhenFalse();
}

Val hideNan(Val image) {
  return isFloat(image.dtype()) ? select(isNan(image), -kInfinity, image) : image;
}

void stopHidingNan(mlir::Operation *root, function_ref<bool(Val)> isClean) {
  SmallVector<PoolOp> pools;
  root->walk([&](PoolOp op) {
    auto choice = op.getInput().getDefiningOp<SelectOp>();
    if (op.getCombiner() == Combiner::Max && choice && replacesNan(choice) &&
        Val(choice.getWhenTrue()).splat() == -kInfinity && isClean(choice.getWhenFalse()) &&
        Val(choice.getWhenFalse()).dims() == Val(op.getInput()).dims())
      pools.push_back(op);
  });
  for (PoolOp op : pools)
    op->setOperand(0, op.getInput().getDefiningOp<SelectOp>().getWhenFalse());
  if (!pools.empty())
    eraseDeadOps(root);
}

} // namespace lathe
