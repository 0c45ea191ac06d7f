// PyTorch's attention gives zeros for a row whose keys are all masked, by testing each weight for
// NaN. The mask alone tells those rows, and all layers share it.
#include "ir/dialect/Ops.h"
#include "passes/legalize/Ranges.h"
#include "passes/raise/Algebra.h"
#include "passes/raise/Rules.h"

namespace lathe::raising {

/// Ranges take a sum to be finite, but that of two masks overflows.
static bool staysFinite(Val mask) {
  while (mask.getDefiningOp() && mask.getDefiningOp()->hasTrait<GivesView>())
    mask = mask.getDefiningOp()->getOperand(0);
  auto choice = mask.getDefiningOp<SelectOp>();
  bool isChosen = choice && numberIn(choice.getWhenTrue()) && numberIn(choice.getWhenFalse());
  Tensor least = Tensor::scalar(mask.dtype(), Ranges().of(mask).low * (isChosen ? 1 : 2));
  return least.toVector<double>()[0] > -kInfinity;
}

Val raiseEmptyRows(Val root) {
  auto product = root.getDefiningOp<MatMulOp>();
  auto guard = product.getLhs().getDefiningOp<SelectOp>();
  auto weights = guard ? guard.getWhenFalse().getDefiningOp<SoftmaxOp>() : nullptr;
  if (!weights || product.getTransposeLhs() || weights.getLogarithm() ||
      weights.getAxis() != Val(weights).rank() - 1 || numberIn(guard.getWhenTrue()) != 0 ||
      operandOf(Unary::IsNan, guard.getCondition()) != weights.getResult())
    return {};
  auto isProduct = [](Val x) { return x && Line::of(x).base.getDefiningOp<MatMulOp>(); };
  auto timesValues = [&](Val rows) {
    return matmul(rows, product.getRhs(), false, product.getTransposeRhs());
  };
  if (isProduct(weights.getInput()))
    return timesValues(weights.getResult());
  auto [scores, mask] = operandsOf(Binary::Add, weights.getInput());
  if (!isProduct(scores))
    return {};
  Val hasKeys = notEqual(reduce(Combiner::Max, raiseRank(mask, 1), -1, true), -kInfinity);
  if (hasKeys.splat() == 1 || (!mask.constant() && staysFinite(mask)))
    return timesValues(weights.getResult());
  return timesValues(softmax(scores + select(hasKeys, mask, 0), -1)) * cast(hasKeys, root.dtype());
}

} // namespace lathe::raising
