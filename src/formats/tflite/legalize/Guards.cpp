#include "formats/tflite/legalize/Guards.h"

#include "formats/tflite/Format.h"
#include "passes/loops/Rehearsal.h"

namespace lathe::tflite::writer {

/// Whether `x` is proved to broadcast to `result`.
static bool broadcastsTo(Val x, Val result) {
  return llvm::all_of(range(x.rank()), [&](int64_t back) {
    return x.dim(-1 - back) == 1 || x.dim(-1 - back) == result.dim(-1 - back);
  });
}

static bool takesAnySizes(mlir::Operation *op) {
  Vals operands(op->getOperands());
  if (isa<GatherOp, IfOp, ShapeOp, TransposeOp, WhileOp, YieldOp>(op) ||
      llvm::all_of(operands, [](Val x) { return x.isStatic(); }))
    return true;
  if (op->hasTrait<Pointwise>())
    return llvm::all_of(operands, [&](Val x) { return broadcastsTo(x, op->getResult(0)); });
  return isa<DenseOp>(op) && operands[0].dim(-1).isStatic() && operands[1].isStatic();
}

bool mayRejectSizes(mlir::Region &region) {
  auto stopAtRisk = [](mlir::Operation *op) {
    return takesAnySizes(op) ? mlir::WalkResult::advance() : mlir::WalkResult::interrupt();
  };
  return region.walk(stopAtRisk).wasInterrupted();
}

static bool mayRejectIdleSizes(WhileOp loop) {
  return mayRejectSizes(loop.getBody()) && Rehearsal(loop).goesOn() != true;
}

static bool canTestTwice(WhileOp loop) {
  return llvm::all_of(loop.getCondition().front(), [](mlir::Operation &op) {
    return op.getNumRegions() == 0 && mlir::isMemoryEffectFree(&op);
  });
}

bool needsGuardInBody(WhileOp loop) { return !canTestTwice(loop) && mayRejectIdleSizes(loop); }

/// Whether `loop` stands in a condition such as `guardLoops` makes.
static bool looksGuarded(WhileOp loop) {
  auto choice = dyn_cast<IfOp>(loop->getParentOp());
  return choice && llvm::all_of(choice.getWhenFalse().front(), llvm::IsaPred<ConstantOp, YieldOp>);
}

bool guardLoops(mlir::ModuleOp program) {
  SmallVector<WhileOp> loops;
  program.walk([&](WhileOp loop) {
    if (canTestTwice(loop) && mayRejectIdleSizes(loop) &&
        !(isFromTflite(program) && looksGuarded(loop)))
      loops.push_back(loop);
  });
  for (WhileOp loop : loops) {
    Emitter before(loop);
    Vals inits(loop.getInits());
    Val runs = reemit(loop.getCondition().front(), inits).front();
    auto choice = IfOp::create(before.builder, loop.getLoc(), loop.getResultTypes(), runs);
    loop->replaceAllUsesWith(choice);
    auto giving = [&](mlir::Region &region, mlir::ValueRange values) {
      Emitter inside(&region.emplaceBlock(), loop.getLoc());
      return YieldOp::create(inside.builder, loop.getLoc(), values);
    };
    giving(choice.getWhenFalse(), loop.getInits());
    loop->moveBefore(giving(choice.getWhenTrue(), loop.getResults()));
  }
  return !loops.empty();
}

} // namespace lathe::tflite::writer
