#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Loops.h"

namespace lathe {

bool flattenBranches(mlir::Operation *root) {
  return rewrite(root, [](mlir::Operation *op) -> Replacement {
    auto branch = dyn_cast<IfOp>(op);
    if (!branch || !llvm::all_of(op->getResults(), [](Val y) { return y.isStatic(); }))
      return {};
    Vals results = reemit(branch.getWhenTrue().front(), {});
    for (auto [result, other] : llvm::zip(results, reemit(branch.getWhenFalse().front(), {})))
      result = select(branch.getPredicate(), result, other);
    return results;
  });
}

} // namespace lathe
