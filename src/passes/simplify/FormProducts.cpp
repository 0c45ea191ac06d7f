#include "passes/simplify/FormProducts.h"

#include "ir/dialect/Ops.h"
#include "ir/rewrite/Fold.h"

namespace lathe {
namespace {

/// Takes a swap of the last two axes out of `x` and into `isTransposed`.
bool absorbTranspose(Val &x, bool &isTransposed) {
  auto moved = x.getDefiningOp<TransposeOp>();
  if (!moved || moved.getPerm() != IntsRef(movingAxis(x.rank(), -1, -2)))
    return false;
  x = moved.getInput();
  isTransposed = !isTransposed;
  return true;
}

/// `weights` with its two axes swapped, keeping a dequantize last so that writers find it.
Val transposeWeights(Val weights) {
  auto unpacked = weights.getDefiningOp<DequantizeOp>();
  if (!unpacked)
    return transpose(weights, {1, 0});
  auto swapped = [](Val x) { return x.rank() == 0 ? x : transpose(raiseRank(x, 2), {1, 0}); };
  return dequantize(swapped(unpacked.getInput()), swapped(unpacked.getScale()),
                    swapped(unpacked.getZeroPoint()));
}

Replacement formMatMul(MatMulOp op) {
  Val a = op.getLhs(), b = op.getRhs();
  bool transposesA = op.getTransposeLhs(), transposesB = op.getTransposeRhs();
  bool isOneMatrix = b.rank() <= a.rank() && product(ArrayRef<Dim>(b.dims()).drop_back(2)) == 1;
  if (isOneMatrix && isFloat(b.dtype()) && constantValue(b, 16)) {
    b = squeeze(b, range(b.rank() - 2));
    return dense(transposesA ? moveAxis(a, -1, -2) : a, transposesB ? b : transposeWeights(b));
  }
  bool absorbed = absorbTranspose(a, transposesA);
  absorbed |= absorbTranspose(b, transposesB);
  return absorbed ? matmul(a, b, transposesA, transposesB) : Val();
}

/// Weights go to the right, where a dense layer has them, and the other operand keeps its axes.
Replacement formFromContraction(ContractOp op) {
  Val a = op.getLhs(), b = op.getRhs();
  if (b.rank() > 2 && a.constant() && !b.constant())
    return contract(b, op.getRhsLabels(), a, op.getLhsLabels(), op.getResultLabels());
  return op.decompose();
}

/// A dense layer works along the last axis, whatever shape the others have.
Replacement mergeReshapesAround(ReshapeOp op) {
  Val result = op.getResult();
  auto layer = op.getInput().getDefiningOp<DenseOp>();
  auto flattened =
      layer && layer->hasOneUse() ? layer.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  if (!flattened || result.rank() == 0 || result.dim(-1) != Val(op.getInput()).dim(-1))
    return {};
  Dims needed = result.dims();
  needed.back() = Val(layer.getInput()).dim(-1);
  if (Val(flattened.getInput()).dims() != needed)
    return {};
  return dense(flattened.getInput(), layer.getWeights(), layer.getBias());
}

} // namespace

Replacement formProducts(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, Replacement>(op)
      .Case<ContractOp>(formFromContraction)
      .Case<MatMulOp>(formMatMul)
      .Case<ReshapeOp>(mergeReshapesAround)
      .Default(Replacement());
}

} // namespace lathe
