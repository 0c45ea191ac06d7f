#include "passes/simplify/SinkBroadcasts.h"

#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

/// `x` before its broadcast, or without leading axes of size 1 that a reshape gave it.
Val compactForm(Val x, int64_t rankOfOthers) {
  if (auto spread = x.getDefiningOp<BroadcastOp>())
    return spread.getInput();
  auto raised = x.getDefiningOp<ReshapeOp>();
  if (!raised || x.rank() > rankOfOthers)
    return x;
  Dims from = Val(raised.getInput()).dims(), to = x.dims();
  return from.size() < to.size() && ArrayRef(to).take_back(from.size()) == ArrayRef(from)
             ? raised.getInput()
             : x;
}

Replacement sinkThroughPointwise(mlir::Operation *op) {
  Vals operands = mlir::ValueRange(op->getOperands()), compact = operands;
  for (auto [index, operand] : llvm::enumerate(compact)) {
    int64_t rankOfOthers = -1;
    for (auto [other, value] : llvm::enumerate(compact))
      rankOfOthers = other == index ? rankOfOthers : std::max(rankOfOthers, value.rank());
    operand = compactForm(operand, rankOfOthers);
  }
  if (compact == operands)
    return {};
  Val result = op->getResult(0), small = reemit(op, compact).front();
  if (small.dims() == result.dims())
    return small;
  if (result.isStatic())
    return broadcast(small, result.shape());
  for (Val operand : operands)
    if (auto spread = operand.getDefiningOp<BroadcastOp>();
        spread && operand.dims() == result.dims())
      return broadcast(small, Val(spread.getShape()));
  return {};
}

/// The operand of `spread`, with the rank of its result.
Val aligned(BroadcastOp spread) {
  return raiseRank(spread.getInput(), Val(spread.getResult()).rank());
}

Replacement sinkThroughReshape(ReshapeOp op, BroadcastOp spread) {
  Val wide = spread.getResult(), result = op.getResult();
  if (!wide.isStatic() || !result.isStatic())
    return {};
  Val x = aligned(spread);
  if (!x.isStatic())
    return {};
  // Each new axis must be made only of axes that are repeated, or only of ones that are not.
  Ints shape(result.shape()), left(wide.shape());
  size_t from = 0;
  for (int64_t &size : shape) {
    bool repeats = false, varies = false;
    for (int64_t needed = size; needed > 1;) {
      while (left[from] == 1)
        ++from;
      int64_t taken = std::gcd(needed, left[from]);
      if (taken != needed && taken != left[from])
        return {};
      (x.shape()[from] == 1 ? repeats : varies) = true;
      needed /= taken;
      left[from] /= taken;
    }
    if (repeats && varies)
      return {};
    size = repeats ? 1 : size;
  }
  return broadcast(reshape(x, shape), result.shape());
}

} // namespace

Replacement sinkBroadcasts(mlir::Operation *op) {
  // Those keep their operands as they are, so that writers can tell what is quantized how.
  if (isa<QuantizeOp, DequantizeOp>(op))
    return {};
  if (op->hasTrait<Pointwise>())
    return sinkThroughPointwise(op);
  auto spread = op->getNumOperands() ? op->getOperand(0).getDefiningOp<BroadcastOp>() : nullptr;
  if (!spread)
    return {};
  if (auto reshaped = dyn_cast<ReshapeOp>(op))
    return sinkThroughReshape(reshaped, spread);
  if (auto moved = dyn_cast<TransposeOp>(op))
    return broadcast(transpose(aligned(spread), moved.getPerm()),
                     pick(Sizes(Val(spread.getShape())), moved.getPerm()));
  if (isa<ShapeOp>(op))
    return spread.getShape();
  return {};
}

} // namespace lathe
