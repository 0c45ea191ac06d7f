#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/loops/Loops.h"

namespace lathe {

static bool givesEqualSizes(IfOp branch) {
  auto yielded = [](mlir::Region &region) { return Vals(region.front().back().getOperands()); };
  return llvm::all_of(branch.getResults(), [](Val y) { return y.isStatic(); }) ||
         llvm::equal(yielded(branch.getWhenTrue()), yielded(branch.getWhenFalse()),
                     [](Val a, Val b) { return a.dims() == b.dims(); });
}

bool flattenBranches(mlir::Operation *root) {
  return rewrite(root, [](mlir::Operation *op) -> Replacement {
    auto branch = dyn_cast<IfOp>(op);
    if (!branch || !givesEqualSizes(branch))
      return {};
    Vals results = reemit(branch.getWhenTrue().front(), {});
    for (auto [result, other] : llvm::zip(results, reemit(branch.getWhenFalse().front(), {})))
      result = select(branch.getPredicate(), result, other);
    return results;
  });
}

} // namespace lathe
