#include "passes/speed/Speed.h"

#include "passes/Passes.h"
#include "passes/ProgramPass.h"

namespace lathe {

constexpr RulePass kSplit = {"split-layers", "Divides layers that are read in parts", splitLayers};
constexpr RulePass kOrient = {"orient-products", "Turns products to have cheap transposes",
                              orientProducts};
constexpr RulePass kBranches = {"merge-branches", "Merges parallel convolutions", mergeBranches};
constexpr RulePass kNorms = {"fold-norms", "Folds scales and shifts into later layers", foldNorms};
constexpr RulePass kFactors = {"fold-factors", "Folds factors of products into weights",
                               foldFactors};
constexpr RulePass kReorder = {"reorder-layers", "Merges and moves linear layers", reorderLayers};
constexpr RulePass kQueries = {"project-queries", "Projects few queries, not many keys",
                               projectQueries};

static std::unique_ptr<mlir::Pass> createPushSlicesPass() {
  return createReportingPass("push-slices", "Computes only what is read",
                             [](mlir::Operation *root) {
                               bool mayHaveChanged = pushSlices(root);
                               if (mayHaveChanged)
                                 mergeEqualOps(root);
                               return mayHaveChanged;
                             });
}

/// Weights are divided while they are views, and norms fold before a slice or a mean comes between
/// them and their layers.
void buildWorkSaver(mlir::OpPassManager &passes, bool staysFloat, bool reordersAnyway,
                    const RulePass *norms) {
  passes.addPass(kSplit.create());
  passes.addPass(kOrient.create());
  if (staysFloat) {
    passes.addPass(kBranches.create());
    passes.addPass((norms ? *norms : kNorms).create());
    passes.addPass(kFactors.create());
  }
  if (staysFloat || reordersAnyway)
    passes.addPass(kReorder.create());
  passes.addPass(createPushSlicesPass());
  if (staysFloat)
    passes.addPass(kQueries.create());
}

void registerSpeedPasses() {
  for (const RulePass *pass :
       {&kSplit, &kOrient, &kBranches, &kNorms, &kFactors, &kReorder, &kQueries})
    pass->makeKnown();
  mlir::registerPass(createPushSlicesPass);
}

} // namespace lathe
