#include "passes/Passes.h"

#include "passes/ProgramPass.h"
#include "passes/layout/AssignLayouts.h"
#include "passes/loops/Loops.h"
#include "passes/raise/Layers.h"
#include "passes/raise/Raise.h"
#include "passes/simplify/AbsorbReshapes.h"
#include "passes/simplify/FoldIntoWeights.h"
#include "passes/simplify/FormProducts.h"
#include "passes/simplify/FuseWindows.h"
#include "passes/simplify/SinkBroadcasts.h"
#include "passes/speed/Speed.h"

namespace lathe {
namespace {

/// In the order in which they first run. Patterns are raised before other rules take them apart.
constexpr RulePass kRulePasses[] = {
    {"sink-broadcasts", "Drops broadcasts, or moves them behind other ops", sinkBroadcasts},
    {"absorb-reshapes", "Takes reshapes into reductions and past activations", absorbReshapes},
    {"raise", "Finds softmax, norms and activations that are spelled out", raise},
    {"form-products", "Makes contractions into matmuls and dense layers", formProducts},
    {"fuse-windows", "Takes padding and dilation into convolutions", fuseWindows},
    {"assign-layouts", "Orders axes to transpose the fewest bytes", mergeTransposes, assignLayouts},
    {"fold-into-weights", "Folds scales and biases into weights", foldIntoWeights},
};

/// A sweep folds whatever its rule is.
constexpr RulePass kFold = {"fold-constants", "Infers shapes, folds constants and drops dead ops",
                            [](mlir::Operation *) { return Replacement(); }};

constexpr RulePass kSimplify = {"simplify", "Applies the rules of all passes together",
                                [](mlir::Operation *op) {
                                  for (const RulePass &pass : kRulePasses)
                                    if (Replacement replacement = pass.rule(op))
                                      return replacement;
                                  return Replacement();
                                },
                                assignLayouts};

} // namespace

static void addRulePasses(mlir::OpPassManager &passes, bool formsProducts, bool unrolls = true) {
  passes.addPass(kFold.create());
  passes.addPass(createSimplifyLoopsPass(unrolls));
  for (const RulePass &pass : kRulePasses)
    if (formsProducts || pass.rule != formProducts)
      passes.addPass(pass.create());
}

void buildOptimizerBeforePartitioning(mlir::OpPassManager &passes) { addRulePasses(passes, false); }

void buildOptimizerBeforeStreaming(mlir::OpPassManager &passes) {
  addRulePasses(passes, true, /*unrolls=*/false);
  passes.addPass(createBatchLoopStepsPass());
  addCachePasses(passes);
  passes.addPass(kSimplify.create());
}

void buildOptimizer(mlir::OpPassManager &passes) {
  addRulePasses(passes, true);
  passes.addPass(kSimplify.create());
}

void buildOptimizerForSequences(mlir::OpPassManager &passes, bool keepsFileSmall) {
  addRulePasses(passes, true);
  addSequencePasses(passes, keepsFileSmall);
  passes.addPass(kSimplify.create());
}

void buildOptimizerThatSavesWork(mlir::OpPassManager &passes, bool staysFloat, bool unrolls) {
  addRulePasses(passes, true, unrolls);
  if (unrolls)
    addCachePasses(passes);
  passes.addPass(kSimplify.create());
  buildWorkSaver(passes, staysFloat);
}

void registerPasses() {
  for (const RulePass &pass : kRulePasses)
    pass.makeKnown();
  kFold.makeKnown();
  kSimplify.makeKnown();
  mlir::registerPass([] { return createRaiseLayersPass([](mlir::Operation *) { return true; }); });
  registerSpeedPasses();
  registerLoopPasses();
  mlir::PassPipelineRegistration<>("optimize", "All that convert runs before legalizing",
                                   buildOptimizer);
}

} // namespace lathe
