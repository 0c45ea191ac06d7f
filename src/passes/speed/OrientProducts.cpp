// A transpose that leaves the last axis alone copies whole rows, which is much the cheaper.
#include "passes/simplify/Layer.h"
#include "passes/speed/Speed.h"

namespace lathe {

/// (a' b')' = b a, as in the product of values and attention weights that an einsum gives.
Replacement orientProducts(mlir::Operation *op) {
  auto after = dyn_cast<TransposeOp>(op);
  auto product =
      after ? llvm::dyn_cast_if_present<MatMulOp>(privateSource(after.getInput(), op)) : nullptr;
  if (!product || product.getTransposeLhs() || !product.getTransposeRhs())
    return {};
  auto before = llvm::dyn_cast_if_present<TransposeOp>(privateSource(product.getLhs(), product));
  if (!before || before.getPerm().end()[-2] != before.getPerm().size() - 1 ||
      after.getPerm().back() != after.getPerm().size() - 2)
    return {};
  Val turned = matmul(product.getRhs(), moveAxis(product.getLhs(), -1, -2));
  return transpose(moveAxis(turned, -1, -2), after.getPerm());
}

} // namespace lathe
