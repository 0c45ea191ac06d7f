#include "quantize/activations/Boundaries.h"

#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Fold.h"
#include "support/Names.h"

namespace lathe::quant {

mlir::Operation *firstAfter(Val x) {
  mlir::Operation *source = x.getDefiningOp();
  return source ? source->getNextNode() : &x.getParentBlock()->front();
}

void receiveStored(Val x, const Grid &grid) {
  Emitter after(firstAfter(x));
  Spec spec = Spec::of(x);
  spec.dtype = grid.dtype;
  x.setType(spec.toType(x.getContext()));
  Val real = grid.load(x);
  x.replaceAllUsesExcept(real, real.getDefiningOp());
}

void sendStored(mlir::OpOperand &use, const Grid &grid) {
  Emitter before(use.getOwner());
  use.set(grid.store(use.get()));
}

void carryStored(mlir::Operation *op, unsigned position, const Grid &grid) {
  bool isLoop = isa<WhileOp>(op);
  if (isLoop) {
    sendStored(op->getOpOperand(position), grid);
    for (mlir::Region &region : op->getRegions())
      receiveStored(region.getArgument(position), grid);
  }
  for (mlir::Region &region : op->getRegions().drop_front(isLoop))
    sendStored(region.front().back().getOpOperand(position), grid);
  receiveStored(op->getResult(position), grid);
}

void holdStored(mlir::Operation *variable, ArrayRef<mlir::Operation *> accesses, const Grid &grid) {
  auto state = llvm::cast<VariableOp>(variable);
  Spec spec = Spec::of(state.getType());
  spec.dtype = grid.dtype;
  state.setType(spec.toPlainType(state.getContext()));
  Emitter before(accesses.front());
  Tensor initial = toTensor(state.getInitial());
  Tensor levels = constantValue(grid.store(constant(initial.withoutRepeats())));
  LATHE_REQUIRE(levels, "the initial value of the variable {0} is too large to quantize",
                quoted(state.getSymName()));
  state.setInitialAttr(toAttribute(levels.broadcast(initial.shape()), state.getContext()));
  for (mlir::Operation *op : accesses)
    isa<ReadOp>(op) ? receiveStored(op->getResult(0), grid) : sendStored(op->getOpOperand(0), grid);
}

void dropIdleOps(Function function) {
  function.walk([](QuantizeOp op) {
    auto source = op.getInput().getDefiningOp<DequantizeOp>();
    std::optional<Grid> grid = Grid::of(op);
    // Levels that no quantize op wrote have their scale only in the dequantize op, so that stays.
    if (source && source.getInput().getDefiningOp<QuantizeOp>() && grid &&
        grid == Grid::of(source) && op.getMin() == grid->lowestLevel() &&
        op.getMax() == grid->highestLevel())
      op.getResult().replaceAllUsesWith(source.getInput());
  });
  function.walk([](UnaryOp op) {
    if (op.getFunction() != Unary::IsNan || !Grid::of(op.getInput().getDefiningOp()))
      return;
    Emitter before(op);
    op.getResult().replaceAllUsesWith(zeros(DType::Bool, Val(op.getInput()).sizes()));
  });
}

} // namespace lathe::quant
