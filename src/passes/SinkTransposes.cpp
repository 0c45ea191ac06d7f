#include "passes/SinkTransposes.h"

#include "ir/Ops.h"

namespace lathe {

/// Whether rearranging `x` costs nothing at run time.
static bool isFreeToTranspose(Val x) {
  return x.constant() || (x.isStatic() && llvm::count(x.shape(), 1) + 1 >= x.rank());
}

Replacement sinkTransposes(mlir::Operation *op) {
  // Runtimes want the axis of the other ops last, or those ops make the tensor larger.
  bool mayMove =
      op->hasTrait<Pointwise>() || isa<ReduceOp, ConcatOp, PadOp, SliceOp, ReverseOp>(op);
  if (!mayMove || isa<QuantizeOp, DequantizeOp>(op))
    return {};
  Vals data = mlir::ValueRange(
      op->getOperands().take_front(llvm::cast<Computation>(op).getNumDataOperands()));
  auto isOnlyUser = [&](mlir::Operation *source) {
    return llvm::all_of(source->getUsers(), [&](mlir::Operation *user) { return user == op; });
  };
  Val result = op->getResult(0);
  auto *leader = llvm::find_if(data, [&](Val x) {
    auto moved = x.getDefiningOp<TransposeOp>();
    return moved && isOnlyUser(moved) && (!op->hasTrait<Pointwise>() || x.dims() == result.dims());
  });
  if (leader == data.end())
    return {};
  IntsRef perm = leader->getDefiningOp<TransposeOp>().getPerm();
  for (Val x : data)
    if (auto moved = x.getDefiningOp<TransposeOp>();
        !(moved && moved.getPerm() == perm) && !isFreeToTranspose(x))
      return {};

  Ints back = inversePermutation(perm);
  for (Val &x : data)
    x = x.rank() == 0 ? x : transpose(raiseRank(x, perm.size()), back);
  Val moved = transpose(reemit(op, data, AxisMap::permutation(back))->front(), perm);
  auto reduction = dyn_cast<ReduceOp>(op);
  return reduction && !reduction.getKeepAxes() ? squeeze(moved, reduction.getAxes()) : moved;
}

} // namespace lathe
