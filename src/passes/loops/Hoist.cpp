#include "passes/loops/Loops.h"
#include "passes/loops/Rehearsal.h"

namespace lathe {

static bool dividesIntegers(mlir::Operation *op) {
  auto binary = dyn_cast<BinaryOp>(op);
  return binary && isInteger(Val(binary.getResult()).dtype()) &&
         llvm::is_contained(
             {Binary::Div, Binary::Rem, Binary::FloorDiv, Binary::FloorMod, Binary::Pow},
             binary.getFunction());
}

/// Whether a runtime could refuse `op` for some operands of these types, or never finish it.
static bool mayFail(mlir::Operation *op) {
  if (isa<ConstantOp, ShapeOp, TransposeOp, UnaryOp, CastOp>(op))
    return false;
  auto computation = dyn_cast<Computation>(op);
  if (!computation || isa<GatherOp, GatherNdOp, ScatterOp, IotaOp>(op) || dividesIntegers(op))
    return true;
  unsigned data = computation.getNumDataOperands();
  return !llvm::all_of(op->getOperands(), [](Val x) { return x.isStatic(); }) ||
         !llvm::all_of(op->getOperands().drop_front(data), [](Val x) { return !!x.constant(); });
}

bool hoistInvariants(mlir::Operation *loop, function_ref<bool(mlir::Operation *, bool)> mayMove) {
  auto usesLoop = [&](mlir::Operation *user) {
    auto isOwn = [&](mlir::Value value) { return value.getParentBlock()->getParentOp() == loop; };
    return llvm::any_of(user->getOperands(), isOwn) ? mlir::WalkResult::interrupt()
                                                    : mlir::WalkResult::advance();
  };
  bool changed = false;
  for (mlir::Region &region : loop->getRegions())
    for (mlir::Operation &op : llvm::make_early_inc_range(llvm::drop_end(region.front())))
      if (!op.walk(usesLoop).wasInterrupted() && mayMove(&op, region.getRegionNumber() == 0)) {
        op.moveBefore(loop);
        changed = true;
      }
  return changed;
}

bool hoistLoopInvariants(mlir::Operation *root) {
  bool changed = false;
  root->walk([&](WhileOp loop) {
    bool bodyRuns = Rehearsal(loop).goesOn().value_or(false);
    changed |= hoistInvariants(loop, [&](mlir::Operation *op, bool isInCondition) {
      return mlir::isMemoryEffectFree(op) && (isInCondition || bodyRuns || !mayFail(op));
    });
  });
  return changed;
}

} // namespace lathe
