#include "ir/Work.h"

#include "ir/Ops.h"

namespace lathe {

static double elementsIn(IntsRef shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= size == kUnknown ? 1 : static_cast<double>(size);
  return count;
}

double multiplicationsOf(mlir::Operation *op) {
  if (!isa<ConvOp, DenseOp, ConvTransposeOp, MatMulOp, ContractOp>(op))
    return 0;
  IntsRef x = Val(op->getOperand(0)).shape(), w = Val(op->getOperand(1)).shape();
  double results = elementsIn(Val(op->getResult(0)).shape());
  if (isa<ConvTransposeOp>(op))
    return elementsIn(x.drop_back()) * elementsIn(w);
  if (auto product = dyn_cast<MatMulOp>(op))
    return results * elementsIn(x[x.size() - (product.getTransposeLhs() ? 2 : 1)]);
  auto general = dyn_cast<ContractOp>(op);
  if (!general)
    return results * elementsIn(w.drop_front());
  for (auto [label, size] : llvm::zip(general.getLhsLabels(), x))
    if (!llvm::is_contained(general.getResultLabels(), label))
      results *= elementsIn(size);
  return results;
}

double workOf(mlir::Operation *op) {
  if (!isa<Computation>(op))
    return 0;
  double results = elementsIn(Val(op->getResult(0)).shape());
  double inputs = op->hasTrait<MovesElements>() ? 0 : elementsIn(Val(op->getOperand(0)).shape());
  return std::max({2 * multiplicationsOf(op), results, inputs});
}

mlir::Operation *lastUser(mlir::Value value) {
  mlir::Operation *last = value.getDefiningOp();
  if (!last)
    last = &value.getParentBlock()->front();
  for (mlir::Operation *user : value.getUsers())
    if (mlir::Operation *within = last->getBlock()->findAncestorOpInBlock(*user);
        last->isBeforeInBlock(within))
      last = within;
  return last;
}

} // namespace lathe
