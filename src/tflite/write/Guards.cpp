#include "tflite/write/Guards.h"

#include "passes/loops/Rehearsal.h"

namespace lathe::tflite::writer {

bool mayRejectSizes(mlir::Region &region) {
  auto stopAtRisk = [](mlir::Operation *op) {
    bool takesAnySize =
        isa<CastOp, ClampOp, GatherOp, IfOp, ShapeOp, TransposeOp, UnaryOp, WhileOp, YieldOp>(op);
    return takesAnySize || llvm::all_of(op->getOperands(), [](Val x) { return x.isStatic(); })
               ? mlir::WalkResult::advance()
               : mlir::WalkResult::interrupt();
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

bool guardLoops(mlir::ModuleOp program) {
  SmallVector<WhileOp> loops;
  program.walk([&](WhileOp loop) {
    if (canTestTwice(loop) && mayRejectIdleSizes(loop))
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
