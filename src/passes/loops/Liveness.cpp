#include "passes/loops/Liveness.h"

#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"

namespace lathe {

/// The terminators whose operands become the results of a loop or a branch.
static SmallVector<mlir::Operation *, 2> yieldsOf(mlir::Operation *op) {
  SmallVector<mlir::Operation *, 2> yields;
  for (mlir::Region &region : op->getRegions().drop_front(isa<WhileOp>(op)))
    yields.push_back(region.front().getTerminator());
  return yields;
}

void Liveness::add(mlir::Value value) {
  if (values.insert(value).second)
    pending.push_back(value);
}

void Liveness::addOp(mlir::Operation *op) {
  for (; !isa<Function>(op) && ops.insert(op).second; op = op->getParentOp()) {
    auto loop = dyn_cast<WhileOp>(op);
    for (mlir::Value operand :
         (loop ? loop.getCondition().front().getTerminator() : op)->getOperands())
      add(operand);
  }
}

void Liveness::followSlot(mlir::Operation *op, unsigned index) {
  values.insert(op->getResult(index));
  if (isa<WhileOp>(op))
    add(op->getOperand(index));
  for (mlir::Operation *yield : yieldsOf(op))
    add(yield->getOperand(index));
}

void Liveness::mark(mlir::Operation *op) {
  addOp(op);
  while (!pending.empty()) {
    mlir::Value value = pending.pop_back_val();
    auto argument = dyn_cast<mlir::BlockArgument>(value);
    mlir::Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    addOp(owner);
    if (isa<WhileOp, IfOp>(owner))
      followSlot(owner, argument ? argument.getArgNumber()
                                 : llvm::cast<mlir::OpResult>(value).getResultNumber());
  }
}

void Liveness::trim(mlir::Operation *op) {
  llvm::BitVector unused;
  for (mlir::Value result : op->getResults())
    unused.push_back(!contains(result));
  for (mlir::Operation *yield : yieldsOf(op))
    yield->eraseOperands(unused);
  for (mlir::Region &region : op->getRegions())
    eraseOthers(region.front());
  if (unused.none())
    return;
  if (isa<WhileOp>(op)) {
    op->eraseOperands(unused);
    for (mlir::Region &region : op->getRegions())
      region.front().eraseArguments(unused);
  }
  mlir::IRRewriter(op->getContext()).eraseOpResults(op, unused);
}

void Liveness::eraseOthers(mlir::Block &block) {
  SmallVector<mlir::Operation *> all(llvm::make_pointer_range(block.without_terminator()));
  for (mlir::Operation *op : llvm::reverse(all))
    if (!ops.contains(op))
      op->erase();
    else if (op->getNumRegions() > 0)
      trim(op);
}

} // namespace lathe
