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

/// Whether `op`, with its regions, uses only its own values and those from before `loop`.
static bool isInvariant(mlir::Operation *op, WhileOp loop) {
  auto check = [&](mlir::Operation *user) {
    for (mlir::Value operand : user->getOperands())
      if (operand.getParentBlock()->getParentOp() == loop)
        return mlir::WalkResult::interrupt();
    return mlir::WalkResult::advance();
  };
  return !op->walk(check).wasInterrupted();
}

bool hoistLoopInvariants(mlir::Operation *root) {
  bool changed = false;
  root->walk([&](WhileOp loop) {
    bool bodyRuns = Rehearsal(loop).goesOn().value_or(false);
    for (mlir::Region &region : loop->getRegions()) {
      bool runs = bodyRuns || &region == &loop.getCondition();
      for (mlir::Operation &op : llvm::make_early_inc_range(region.front().without_terminator()))
        if (isInvariant(&op, loop) && mlir::isMemoryEffectFree(&op) && (runs || !mayFail(&op))) {
          op.moveBefore(loop);
          changed = true;
        }
    }
  });
  return changed;
}

} // namespace lathe
