#include "passes/Passes.h"

#include "ir/Rewrite.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace lathe {

void mergeEqualOps(mlir::Operation *root) {
  forgetSymbols(root);
  mlir::IRRewriter rewriter(root->getContext());
  mlir::DominanceInfo dominance(root);
  mlir::eliminateCommonSubExpressions(rewriter, dominance, root);
  eraseDeadOps(root);
  inferShapes(root);
}

void buildOptimizer(mlir::OpPassManager &passes) {}
void registerPasses() {}

} // namespace lathe
