#include "quantize/activations/Roles.h"

#include "ir/build/Build.h"
#include "ir/rewrite/Account.h"
#include "ir/rewrite/Fold.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::quant {

mlir::OpOperand &weightsOperand(mlir::Operation *op) {
  return op->getOpOperand(isa<GatherOp>(op) ? 0 : 1);
}

Tensor weightsOf(mlir::Value operand) {
  // It is asked many times and must always answer alike, so it draws on no budget that runs out.
  Account::Budget &steps = Account::of(operand.getContext()).foldingSteps;
  llvm::SaveAndRestore allSpent(steps.spent, static_cast<double>(steps.total));
  return constantValue(operand, 4);
}

bool isLayer(mlir::Operation *op) {
  return op->hasTrait<HasWeights>() && Val(op->getResult(0)).dtype() == DType::F32 &&
         Val(op->getOperand(1)).rank() <= 4 &&
         llvm::all_of(op->getOperands().drop_front(), [](Val x) { return bool(weightsOf(x)); });
}

MutableArrayRef<mlir::OpOperand> activationsOf(mlir::Operation *op, Role role) {
  MutableArrayRef<mlir::OpOperand> all = op->getOpOperands();
  // One slope for all elements is a number, and no tensor.
  bool isLeaky = computes(op, Binary::Prelu) && Val(op->getOperand(1)).splat();
  if (role != Role::Joins && (role != Role::Computes || isLeaky))
    return all.take_front(1);
  return isa<UpdateSliceOp, PadOp>(op) ? all.take_front(2) : all.drop_front(isa<SelectOp>(op));
}

std::optional<std::pair<double, double>> boundsOf(mlir::Operation *op) {
  if (auto clamp = dyn_cast<ClampOp>(op))
    return std::pair(clamp.getMin(), clamp.getMax());
  bool isFloor = computes(op, {Binary::Max, Binary::LooseMax});
  if (!isFloor && !computes(op, {Binary::Min, Binary::LooseMin}))
    return std::nullopt;
  std::optional<double> bound = Val(op->getOperand(1)).splat();
  if (!bound || std::isnan(*bound) || op->getOperand(0).getType() != op->getResult(0).getType())
    return std::nullopt;
  return isFloor ? std::pair(*bound, kInfinity) : std::pair(-kInfinity, *bound);
}

std::optional<double> numberOf(mlir::Operation *op, Binary function) {
  bool keepsShape =
      computes(op, function) && op->getOperand(0).getType() == op->getResult(0).getType();
  return keepsShape ? Val(op->getOperand(1)).splat() : std::nullopt;
}

} // namespace lathe::quant
