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

/// A group norm is often spelled with its channels and places merged, which would fix their order.
static Replacement unmergeNorm(ReshapeOp back) {
  auto op = back.getInput().getDefiningOp<NormOp>();
  auto merged = op && op->hasOneUse() ? op.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  Val x = merged ? merged.getInput() : Val();
  if (!x || x.dims() != Val(back.getResult()).dims() || x.rank() < 3)
    return {};
  Val rows = op.getResult();
  if (rows.rank() != 3 || op.getAxes() != IntsRef(2) || rows.dim(0) != x.dim(0) ||
      rows.shape()[1] <= 0 || x.dim(1) % rows.dim(1) != 0)
    return {};
  Sizes groups = {x.size(0), rows.size(1), x.size(1) / rows.size(1)};
  Val split = reshape(x, join(groups, x.sizes().sub(2)));
  return reshape(norm(split, range(2, split.rank()), op.getEpsilon(), op.getCentered()), x.sizes());
}

/// PyTorch turns keys with their batch and heads merged, which would hide the turn from a product.
static Replacement unmergeTurn(ReshapeOp back) {
  auto op = back.getInput().getDefiningOp<TransposeOp>();
  auto merged = op && op->hasOneUse() ? op.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  Val turned = back.getInput(), y = back.getResult();
  if (!merged || std::min(turned.rank(), y.rank()) < 3 ||
      op.getPerm() != IntsRef(movingAxis(turned.rank(), -1, -2)) || turned.dim(-1) != y.dim(-1) ||
      turned.dim(-2) != y.dim(-2))
    return {};
  Ints perm = movingAxis(y.rank(), -1, -2);
  return transpose(reshape(merged.getInput(), pick(Sizes(Val(back.getShape())), perm)), perm);
}

Replacement absorbReshapes(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, Replacement>(op)
      .Case([](ReshapeOp own) {
        for (auto rule : {absorbIntoReduction, unmergeNorm, unmergeTurn})
          if (Replacement replacement = rule(own))
            return replacement;
        return Replacement();
      })
      .Case<ClampOp>(clampBeforeReshape)
      .Default(Replacement());
}

} // namespace lathe
