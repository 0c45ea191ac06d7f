#include "formats/torch/IntegerKernels.h"

#include "formulas/Levels.h"
#include "ir/analysis/Match.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::torch {
namespace {

/// The op that gave `levels`, if it has kCovers.
QuantizeOp coveringOp(Val levels) {
  auto op = behind<ReshapeOp>(levels).getDefiningOp<QuantizeOp>();
  return op && op->hasAttr(kCovers) ? op : nullptr;
}

/// A product of levels, and then one of their scales, as the product of what they stand for.
Replacement takeInScale(mlir::Operation *op) {
  auto layer = computes(op, {Binary::Mul})
                   ? behind<CastOp>(op->getOperand(0)).getDefiningOp<MatMulOp>()
                   : nullptr;
  if (!layer || layer.getTransposeLhs() || layer.getTransposeRhs() || !quantizedWeightsOf(layer))
    return {};
  Val x = layer.getLhs(), weights = layer.getRhs(), scale = op->getOperand(1);
  auto unscaled = [](Val y) {
    auto source = y.getDefiningOp<DequantizeOp>();
    return source && y.rank() == 2 && Val(source.getScale()).splat() == 1 &&
                   Val(source.getZeroPoint()).splat() == 0
               ? source
               : nullptr;
  };
  if (scale.dtype() != DType::F32 || x.rank() != 2)
    return {};
  if (DequantizeOp own = unscaled(weights);
      own && scale.constant() && scale.shape() == weights.shape().take_back())
    return matmul(x, dequantize(own.getInput(), scale, own.getZeroPoint()));
  DequantizeOp own = unscaled(x);
  QuantizeOp source = own ? coveringOp(own.getInput()) : nullptr;
  if (!source || scale.rank() != 2 || scale.dim(1) != 1 ||
      behind<ReshapeOp>(scale) != behind<ReshapeOp>(source.getScale()) ||
      behind<ReshapeOp, BroadcastOp>(source.getZeroPoint()).splat() != 0)
    return {};
  Val real = dequantize(source.getResult(), source.getScale(), source.getZeroPoint());
  return matmul(reshape(real, x.sizes()), weights);
}

/// The input of a layer, without a rounding that covers it. Null if it has none.
Val unrounded(Val x) {
  mlir::Operation *op = x.getDefiningOp();
  if (llvm::isa_and_present<ReshapeOp, TransposeOp>(op)) {
    Vals operands = mlir::ValueRange(op->getOperands());
    operands[0] = unrounded(operands[0]);
    return operands[0] ? reemit(op, operands)[0] : Val();
  }
  auto back = dyn_cast_if_present<DequantizeOp>(op);
  QuantizeOp source = back ? coveringOp(back.getInput()) : nullptr;
  auto isSame = [](Val a, Val b) {
    a = behind<ReshapeOp, CastOp>(a), b = behind<ReshapeOp, CastOp>(b);
    return a == b || (a.splat() && a.splat() == b.splat());
  };
  return source && isSame(back.getScale(), source.getScale()) &&
                 isSame(back.getZeroPoint(), source.getZeroPoint())
             ? reshape(source.getInput(), x.sizes())
             : Val();
}

} // namespace

Val convertedTo(Val x, DType dtype) {
  bool isWeights = x.dtype() == DType::I8 && dtype == DType::F32 && x.rank() == 2 && x.constant();
  return isWeights ? dequantize(x, scalarOf(dtype, 1), scalarOf(DType::I8, 0)) : cast(x, dtype);
}

void chooseIntegerKernels(Function function) {
  InputRounding rounding;
  if (function.walk([](DequantizeOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted())
    rewrite(function, takeInScale);
  function.walk([&](mlir::Operation *op) {
    DequantizeOp weights = quantizedWeightsOf(op);
    if (!weights)
      return;
    Emitter emitter(op);
    Val x = unrounded(op->getOperand(0));
    bool hasBlocks = Val(weights.getScale()).rank() == 3 && Val(op->getOperand(1)).rank() == 2;
    rounding.someRound |= x || hasBlocks;
    if (!x)
      InputRounding::markExact(weights.getResult());
    if (x)
      op->setOperand(0, x);
  });
  function.walk([](mlir::Operation *op) { op->removeDiscardableAttr(kCovers); });
  if (rounding.someRound) {
    eraseDeadOps(function);
    assume(function, InputRounding::kAssumption);
  }
  rounding.record(function->getParentOfType<mlir::ModuleOp>());
}

} // namespace lathe::torch
