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

static bool nanMatters(PoolOp op, Val image, Ranges &ranges) {
  return ranges.pastLayers(image).mayBeNan &&
         (reaches(op.getResult(), showsNan) || reachesDecision(op.getResult()));
}

bool mustKeepNan(PoolOp op, Ranges &ranges) { return nanMatters(op, op.getInput(), ranges); }

bool replacesNan(SelectOp op) {
  UnaryOp test = definedBy(op.getCondition(), Unary::IsNan);
  return test && test.getInput() == op.getWhenFalse();
}

/// TensorFlow gives the least float for a window without numbers. The next one tells this selection
/// from any that a model makes itself, which must stay.
constexpr float kHidden = -0x1.fffffcp127F;

Val hideNan(Val image) {
  return image.dtype() == DType::F32 ? select(isNan(image), kHidden, image) : image;
}

void stopHidingNan(mlir::Operation *root, function_ref<bool(PoolOp, Val)> needIt) {
  SmallVector<std::pair<PoolOp, Val>> images;
  root->walk([&](PoolOp op) {
    auto choice = op.getInput().getDefiningOp<SelectOp>();
    if (choice && replacesNan(choice) && Val(choice.getWhenTrue()).splat() == kHidden &&
        Val(choice.getWhenFalse()).dims() == Val(op.getInput()).dims() &&
        !(needIt && needIt(op, choice.getWhenFalse())))
      images.emplace_back(op, choice.getWhenFalse());
  });
  for (auto [op, image] : images)
    op->setOperand(0, image);
  if (!images.empty())
    eraseDeadOps(root);
}

void stopHidingNanInNetworks(mlir::Operation *root) {
  Ranges ranges;
  stopHidingNan(root, [&](PoolOp op, Val image) { return nanMatters(op, image, ranges); });
}

} // namespace lathe
