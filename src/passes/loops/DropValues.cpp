#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"
#include "passes/loops/Liveness.h"
#include "passes/loops/Loops.h"

namespace lathe {

static void forwardUnchanged(WhileOp loop) {
  mlir::Block &condition = loop.getCondition().front(), &body = loop.getBody().front();
  for (auto [index, init] : llvm::enumerate(loop.getInits())) {
    mlir::Value next = body.getTerminator()->getOperand(index);
    if (next != body.getArgument(index) && next != init)
      continue;
    condition.getArgument(index).replaceAllUsesWith(init);
    body.getArgument(index).replaceAllUsesWith(init);
    loop.getResult(index).replaceAllUsesWith(init);
  }
}

static void forwardUnchanged(IfOp choice) {
  for (auto [result, a, b] :
       llvm::zip(choice.getResults(), choice.getWhenTrue().front().getTerminator()->getOperands(),
                 choice.getWhenFalse().front().getTerminator()->getOperands()))
    if (a == b)
      result.replaceAllUsesWith(a);
}

static int64_t countValues(mlir::Operation *root) {
  int64_t count = 0;
  root->walk([&](mlir::Operation *op) { count += 1 + op->getNumResults(); });
  return count;
}

bool dropLoopValues(mlir::Operation *root) {
  int64_t before = countValues(root);
  root->walk([](mlir::Operation *op) {
    llvm::TypeSwitch<mlir::Operation *>(op).Case<WhileOp, IfOp>(
        [](auto own) { forwardUnchanged(own); });
  });
  root->walk<mlir::WalkOrder::PreOrder>([](Function function) {
    Liveness live;
    function.walk([&](mlir::Operation *op) {
      if (isa<AssignOp, CustomOp, mlir::func::ReturnOp>(op))
        live.mark(op);
    });
    live.eraseOthers(function.front());
    updateType(function);
    return mlir::WalkResult::skip();
  });
  return countValues(root) != before;
}

} // namespace lathe
