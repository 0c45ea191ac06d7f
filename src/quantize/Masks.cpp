#include "quantize/Condition.h"

#include "ir/Build.h"
#include "ir/Ops.h"
#include "quantize/Roles.h"
#include "llvm/ADT/SetVector.h"

namespace lathe::quant {
namespace {

using Operations = llvm::SmallSetVector<mlir::Operation *, 4>;

/// The ops at which `value` arrives through ops that it `passes`. Empty unless all are `ends`.
Operations destinations(mlir::Value value, function_ref<bool(mlir::OpOperand &)> ends,
                        function_ref<bool(mlir::OpOperand &)> passes) {
  Operations found;
  llvm::SmallSetVector<mlir::Value, 8> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next)
    for (mlir::OpOperand &use : reached[next].getUses()) {
      if (ends(use))
        found.insert(use.getOwner());
      else if (passes(use))
        reached.insert(use.getOwner()->getResult(0));
      else if (!isa<ShapeOp>(use.getOwner()))
        return {};
    }
  return found;
}

/// A constant at or below this is a mask.
constexpr float kMasked = -5000;

/// The sign with which the operand reaches the result, if `use` adds, selects or moves it.
int signOf(mlir::OpOperand &use) {
  mlir::Operation *op = use.getOwner();
  if (isBinary(op, Binary::Sub))
    return use.getOperandNumber() == 0 ? 1 : -1;
  return isBinary(op, Binary::Add) ||
         isa<SelectOp, ReshapeOp, TransposeOp, BroadcastOp, TileOp, SliceOp>(op);
}

/// The same for a constant, which may also be multiplied by zeros and ones, or minus ones.
int signOfConstant(mlir::OpOperand &use, const Calibration &calibration) {
  if (!isBinary(use.getOwner(), Binary::Mul))
    return signOf(use);
  const Statistics &factor = calibration.of(use.getOwner()->getOperand(1 - use.getOperandNumber()));
  std::vector<Statistics::Mass> masses = factor.masses();
  if (masses.size() != 1)
    return 0;
  return factor.high == 1 ? 1 : factor.low == -1 ? -1 : 0;
}

} // namespace

void shrinkMasks(mlir::Operation *root, const Calibration &calibration) {
  auto isSoftmax = [](mlir::OpOperand &use) {
    auto softmax = dyn_cast<SoftmaxOp>(use.getOwner());
    return softmax && !softmax.getLogarithm();
  };
  root->walk([&](mlir::Operation *op) {
    for (mlir::OpOperand &use : op->getOpOperands()) {
      Tensor mask = Val(use.get()).constant();
      int sign = mask && mask.dtype() == DType::F32 ? signOfConstant(use, calibration) : 0;
      if (sign == 0)
        continue;
      mlir::Value masked = op->getResult(0);
      if (masked.hasOneUse() && signOf(*masked.use_begin()) < 0) {
        masked = masked.user_begin()->getResult(0);
        sign = -sign;
      }
      if (llvm::none_of(mask.toVector<float>(), [&](double x) { return x * sign <= kMasked; }))
        continue;
      double span = -kInfinity;
      for (mlir::Operation *softmax : destinations(
               masked, isSoftmax, [](mlir::OpOperand &next) { return signOf(next) > 0; })) {
        const Statistics &scores = calibration.of(softmax->getOperand(0));
        span = std::max(span, scores.high - scores.lowestAbove(kMasked / 2));
      }
      if (!(span >= 0) || std::isinf(span))
        continue;
      Emitter before(op);
      use.set(sign > 0 ? max(use.get(), -(span + 16)) : min(use.get(), span + 16));
      assume(op, "the mask of a softmax leaves at least one element of each row");
    }
  });
}

} // namespace lathe::quant
