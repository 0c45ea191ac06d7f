#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Loops.h"
#include "passes/loops/Rehearsal.h"

namespace lathe {

static Replacement foldBranch(IfOp choice) {
  Tensor predicate = Val(choice.getPredicate()).constant();
  if (!predicate)
    return {};
  return reemit(choice->getRegion(predicate.toVector<int64_t>().front() ? 0 : 1).front(), {});
}

static Replacement foldLoop(WhileOp loop) {
  if (Rehearsal(loop).finish([] { return false; }) == 0)
    return Vals(loop.getInits());
  if (!mlir::isMemoryEffectFree(loop) ||
      !llvm::all_of(loop.getInits(), [](Val init) { return !!init.constant(); }))
    return {};
  mlir::ValueRange last = loop.getCondition().getArguments();
  Rehearsal rehearsal(loop, last);
  auto check = [&] {
    return llvm::all_of(loop.getBody().front().getTerminator()->getOperands(),
                        [&](mlir::Value next) { return !!rehearsal.factOf(next).tensor; });
  };
  if (!rehearsal.finish(check))
    return {};
  Vals results;
  for (mlir::Value value : last)
    results.push_back(constant(rehearsal.factOf(value).tensor));
  return results;
}

bool foldControlFlow(mlir::Operation *root) {
  return rewrite(root, [](mlir::Operation *op) -> Replacement {
    if (auto choice = dyn_cast<IfOp>(op))
      return foldBranch(choice);
    auto loop = dyn_cast<WhileOp>(op);
    return loop ? foldLoop(loop) : Replacement();
  });
}

} // namespace lathe
