#include "formats/ncnn/write/Prepare.h"

#include "formats/ncnn/write/Batch.h"
#include "formats/ncnn/write/Routes.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/Passes.h"
#include "passes/boundary/FixInput.h"
#include "support/Names.h"

namespace lathe::ncnn {

static bool hasUnknownFirstSize(Val x) { return x.rank() > 0 && !x.dim(0).isStatic(); }

void optimizeAgain(mlir::ModuleOp program) {
  mlir::PassManager passes(program->getName(), mlir::PassManager::Nesting::Implicit);
  passes.enableVerifier(false);
  buildOptimizer(passes);
  LATHE_REQUIRE(succeeded(passes.run(program)),
                "the model does not work with a batch of 1\nnote: {0}", kFixShapes);
}

Function withOneSample(mlir::ModuleOp program) {
  LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                "an ncnn model has one signature\nnote: choose it with --signature");
  Function function = *program.getOps<Function>().begin();
  if (llvm::none_of(function.getArguments(), hasUnknownFirstSize))
    return function;
  mlir::Builder builder(program.getContext());
  inferShapes(function);
  if (mlir::Operation *op = findOpAcrossSamples(function)) {
    program->setAttr(kWhyNoBatch,
                     builder.getStringAttr(
                         format("the unknown first size is no batch, since {0} {1} works across it",
                                kindOf(op), quoted(sourceName(op->getLoc())))));
  } else {
    fixBatch(function);
    optimizeAgain(program);
    program->setAttr(kHadUnknownBatch, builder.getUnitAttr());
  }
  return function;
}

} // namespace lathe::ncnn
