#include "ir/analysis/Quantizer.h"

#include "ir/dialect/Ops.h"

namespace lathe {

/// Whether the result of `op` is on the grid of its first operand.
static bool keepsLevels(mlir::Operation *op) {
  return op && (op->hasTrait<MovesElements>() || isa<PadOp, PoolOp, ClampOp>(op)) &&
         Val(op->getOperand(0)).dtype() == Val(op->getResult(0)).dtype();
}

mlir::Operation *quantizerOf(Val levels) {
  constexpr int kMostMoves = 16;
  if (!isInteger(levels.dtype()))
    return nullptr;
  mlir::Value x = levels;
  for (int moves = 0; moves < kMostMoves && keepsLevels(x.getDefiningOp()); ++moves)
    x = x.getDefiningOp()->getOperand(0);
  if (auto rounding = x.getDefiningOp<QuantizeOp>())
    return rounding;
  SmallVector<mlir::Value> pending = {levels};
  for (size_t next = 0; next < pending.size() && next < kMostMoves; ++next)
    for (mlir::OpOperand &use : pending[next].getUses()) {
      if (use.getOperandNumber() == 0 && isa<DequantizeOp>(use.getOwner()))
        return use.getOwner();
      if (use.getOperandNumber() == 0 && keepsLevels(use.getOwner()))
        pending.push_back(use.getOwner()->getResult(0));
    }
  return nullptr;
}

} // namespace lathe
