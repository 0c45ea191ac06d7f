#include "passes/loops/Batched.h"

#include "ir/analysis/Factors.h"

namespace lathe {

/// With the axis of the steps, that is as many as most kernels take.
static constexpr int64_t kMaxRank = 4;

static bool worksAlongAnyAxis(mlir::Operation *op) {
  return op->hasTrait<AlongAnyAxis>() &&
         Val(op->getResult(0)).rank() <= Val(op->getOperand(0)).rank() &&
         (isa<ConcatOp>(op) || llvm::cast<Computation>(op).getNumDataOperands() == 1);
}

bool canBatch(mlir::Operation *op, function_ref<bool(Val)> varies) {
  Vals operands(op->getOperands());
  if (op->getNumResults() != 1 || llvm::any_of(join(operands, Vals(op->getResults())),
                                               [](Val x) { return x.rank() > kMaxRank; }))
    return false;
  if (op->hasTrait<Pointwise>() || isa<MatMulOp>(op))
    return true;
  if (isa<ConcatOp>(op))
    return llvm::all_of(operands, varies);
  if (auto lookup = dyn_cast<GatherOp>(op))
    return lookup.getAxis() == 0 && !varies(lookup.getInput());
  return (worksAlongAnyAxis(op) || isa<ReshapeOp, TransposeOp, DenseOp, ConvOp, PoolOp>(op)) &&
         llvm::none_of(llvm::drop_begin(operands), varies);
}

Val batched(mlir::Operation *op, ArrayRef<Val> given, const Sizes &shape) {
  Emitter located(op->getLoc());
  Vals operands(given);
  Val &x = operands.front();
  if (isa<ReshapeOp>(op))
    return reshape(x, shape);
  if (auto moved = dyn_cast<TransposeOp>(op))
    return transpose(x, join(Ints{0}, llvm::map_to_vector<6>(
                                          moved.getPerm(), [](int64_t axis) { return axis + 1; })));
  if (worksAlongAnyAxis(op)) {
    AxisMap map = AxisMap::permutation(range(x.rank() - 1));
    map.groups.insert(map.groups.begin(), Ints());
    operands.truncate(llvm::cast<Computation>(op).getNumDataOperands());
    return reshape(reemit(op, operands, map).value().front(), shape);
  }
  if (isa<ConvOp, PoolOp>(op)) {
    x = reshape(x, join(Sizes{x.size(0) * x.size(1)}, x.sizes().sub(2)));
  } else if (!isa<DenseOp, GatherOp>(op)) {
    for (auto [operand, old] : llvm::zip(operands, Vals(op->getOperands())))
      if (operand != old)
        operand = expandAxes(operand, range(1, 1 + std::ssize(shape) - operand.rank()));
  }
  return reshape(reemit(op, operands).front(), shape);
}

} // namespace lathe
