#include "passes/loops/Loops.h"

#include "ir/Ops.h"
#include "ir/Rewrite.h"

namespace lathe {

bool simplifyLoops(mlir::Operation *root) {
  auto stopAtControlFlow = [](mlir::Operation *op) {
    return isa<WhileOp, IfOp>(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  bool changed = false;
  for (auto step : {dropLoopValues, foldControlFlow, hoistLoopInvariants, preallocateGrowingValues,
                    unrollSmallLoops, dropLoopValues})
    if (root->walk(stopAtControlFlow).wasInterrupted() && step(root)) {
      inferShapes(root);
      changed = true;
    }
  return changed;
}

namespace {

struct Row {
  StringRef argument, description;
  bool (*run)(mlir::Operation *);
};

constexpr Row kPasses[] = {
    {"simplify-loops", "Folds, hoists from, shrinks and unrolls loops", simplifyLoops},
    {"drop-loop-values", "Drops loop values that are unused or unchanged", dropLoopValues},
    {"hoist-loop-invariants", "Moves invariant work before its loop", hoistLoopInvariants},
    {"fold-control-flow", "Folds branches and loops over constants", foldControlFlow},
    {"preallocate-growing-values", "Gives growing values a static size", preallocateGrowingValues},
    {"unroll-small-loops", "Unrolls loops where that pays", unrollSmallLoops},
    {"unroll-all-loops", "Unrolls every loop of known trip count", unrollAllLoops}};

class LoopPass : public mlir::PassWrapper<LoopPass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LoopPass)

  explicit LoopPass(const Row &row) : row(row) {}
  StringRef getName() const override { return row.argument; }
  StringRef getArgument() const override { return row.argument; }
  StringRef getDescription() const override { return row.description; }

  void runOnOperation() override {
    try {
      row.run(getOperation());
    } catch (const std::exception &error) {
      mlir::emitError(getOperation().getLoc(), error.what());
      signalPassFailure();
    }
  }

private:
  const Row &row;
};

} // namespace

std::unique_ptr<mlir::Pass> createSimplifyLoopsPass() {
  return std::make_unique<LoopPass>(kPasses[0]);
}

void registerLoopPasses() {
  for (const Row &row : kPasses)
    mlir::registerPass([&row] { return std::make_unique<LoopPass>(row); });
}

} // namespace lathe
