#include "passes/raise/Raise.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "passes/raise/Rules.h"

namespace lathe {

Replacement raise(mlir::Operation *op) {
  if (isa<MatMulOp>(op))
    return raising::raiseEmptyRows(op->getResult(0));
  if (!isa<BinaryOp, SelectOp>(op) || !isFloat(Val(op->getResult(0)).dtype()))
    return {};
  using namespace raising;
  Val root = op->getResult(0);
  for (auto rule : {raiseMean, raiseSoftmax, raiseNorm, raiseGated, raiseSigmoid, raiseSoftplus,
                    raisePiecewise, raiseClamp, raiseErfc})
    if (Val raised = rule(root); raised && raised.rank() <= root.rank()) {
      // Rules look through broadcasts, so what they find may be smaller than the op's result.
      raised = raiseRank(raised, root.rank());
      if (raised.dims() == root.dims())
        return raised;
    }
  return {};
}

} // namespace lathe
