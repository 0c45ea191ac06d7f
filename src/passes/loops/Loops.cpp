#include "passes/loops/Loops.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "passes/ProgramPass.h"
#include "passes/loops/Sequences.h"

namespace lathe {

template <bool Unrolls> static bool simplifyLoops(mlir::Operation *root) {
  if (!contains<WhileOp, IfOp>(root))
    return false;
  for (auto step : {dropLoopValues, foldControlFlow, hoistLoopInvariants, preallocateGrowingValues,
                    unrollSmallLoops, dropLoopValues})
    if ((Unrolls || step != unrollSmallLoops) && contains<WhileOp, IfOp>(root) && step(root))
      inferShapes(root);
  return true;
}

/// Where there are loops, `Step` tidies them even if it reports no change.
template <bool (*Step)(mlir::Operation *)> static bool onLoops(mlir::Operation *root) {
  bool hasLoops = contains<WhileOp>(root);
  if (hasLoops)
    Step(root);
  return hasLoops;
}

namespace {

struct Row {
  StringRef argument, description;
  bool (*run)(mlir::Operation *);
};

constexpr Row kPasses[] = {
    {"simplify-loops", "Folds, hoists from, shrinks and unrolls loops", simplifyLoops<true>},
    {"simplify-rolled-loops", "Folds, hoists from and shrinks loops", simplifyLoops<false>},
    {"drop-loop-values", "Drops loop values that are unused or unchanged", dropLoopValues},
    {"hoist-loop-invariants", "Moves invariant work before its loop", hoistLoopInvariants},
    {"fold-control-flow", "Folds branches and loops over constants", foldControlFlow},
    {"preallocate-growing-values", "Gives growing values a static size", preallocateGrowingValues},
    {"unroll-small-loops", "Unrolls loops where that pays", unrollSmallLoops},
    {"unroll-all-loops", "Unrolls every loop of known trip count", unrollAllLoops}};

/// In the order in which they run.
constexpr Row kSequencePasses[] = {
    {"batch-loop-steps", "Moves work on a loop's sequences out of it", onLoops<batchLoopSteps>},
    {"batch-unrolled-steps", "Joins the input products of unrolled steps", batchUnrolledSteps},
    {"unroll-stacked-layers", "Unrolls loops over stacked weights", onLoops<unrollStackedLayers>},
    {"unroll-loop-steps", "Puts several steps into a loop's body", onLoops<unrollLoopSteps>},
    {"tile-loop-stacks", "Fills a loop's large outputs block by block", onLoops<tileLoopStacks>},
    {"scatter-by-slices", "Scatters a few rows by updating slices", scatterBySlices},
    {"split-stacked-caches", "Updates each layer of a cache alone", splitStackedCaches},
    {"group-query-heads", "Multiplies by key and value heads unrepeated", groupQueryHeads}};

std::unique_ptr<mlir::Pass> createPass(const Row &row) {
  return createReportingPass(row.argument, row.description, row.run);
}

} // namespace

std::unique_ptr<mlir::Pass> createSimplifyLoopsPass(bool unrolls) {
  return createPass(kPasses[unrolls ? 0 : 1]);
}

std::unique_ptr<mlir::Pass> createBatchLoopStepsPass() { return createPass(kSequencePasses[0]); }

void addSequencePasses(mlir::OpPassManager &passes, bool keepsFileSmall) {
  for (const Row &row : kSequencePasses)
    if (!keepsFileSmall || row.run != onLoops<unrollLoopSteps>)
      passes.addPass(createPass(row));
}

void addCachePasses(mlir::OpPassManager &passes) {
  for (const Row &row : kSequencePasses)
    if (row.run == batchUnrolledSteps || row.run == groupQueryHeads)
      passes.addPass(createPass(row));
}

void registerLoopPasses() {
  // Alone, a step of `simplifyLoops` does not report what it tidies on the way.
  for (const Row &row : llvm::concat<const Row>(kPasses, kSequencePasses))
    mlir::registerPass(
        [&row] { return createProgramPass(row.argument, row.description, row.run); });
}

} // namespace lathe
