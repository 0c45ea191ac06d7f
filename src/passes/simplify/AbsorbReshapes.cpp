#include "passes/simplify/AbsorbReshapes.h"

#include "ir/dialect/Ops.h"

namespace lathe {

static Replacement absorbIntoReduction(ReshapeOp op) {
  auto reduction = op.getInput().getDefiningOp<ReduceOp>();
  if (!reduction || !reduction->hasOneUse())
    return {};
  Val x = reduction.getInput();
  Dims kept = x.dims(), wanted = Val(op.getResult()).dims();
  for (int64_t axis : reduction.getAxes())
    kept[axis] = 1;
  if (wanted != kept &&
      ArrayRef(wanted) != ArrayRef<Dim>(pick(kept, otherAxes(reduction.getAxes(), x.rank()))))
    return {};
  return reduce(reduction.getCombiner(), x, reduction.getAxes(), wanted == kept);
}

static Replacement clampBeforeReshape(ClampOp op) {
  auto reshaped = op.getInput().getDefiningOp<ReshapeOp>();
  if (!reshaped || !reshaped->hasOneUse())
    return {};
  Val clamped = clamp(reshaped.getInput(), op.getMin(), op.getMax());
  return emit<ReshapeOp>(clamped, reshaped.getShape());
}

Replacement absorbReshapes(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, Replacement>(op)
      .Case<ReshapeOp>(absorbIntoReduction)
      .Case<ClampOp>(clampBeforeReshape)
      .Default(Replacement());
}

} // namespace lathe
