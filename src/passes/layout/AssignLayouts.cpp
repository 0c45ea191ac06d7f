#include "passes/layout/AssignLayouts.h"

#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe {

Replacement mergeTransposes(mlir::Operation *op) {
  mlir::Operation *inner =
      isa<ShapeOp, TransposeOp, ReshapeOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
  if (!inner || !(isa<TransposeOp>(op) || isa<TransposeOp>(inner)))
    return {};
  std::optional<Ints> first = transposition(inner), second = transposition(op);
  Val x = first ? inner->getOperand(0) : Val();
  if (first && isa<ShapeOp>(op))
    return Sizes(pick(x.sizes(), *first)).vector();
  return first && second ? transpose(x, Ints(pick(*first, *second))) : Val();
}

bool assignLayouts(mlir::Operation *root) { return imposeLayouts(root, {}); }

bool imposeLayouts(mlir::Operation *root, const LayoutRules &rules) {
  Arrangements chosen;
  root->walk([&](mlir::Block *block) {
    if (rules.imposed || !block->getOps<TransposeOp>().empty())
      chosen.insert_range(chooseOrders(*block, rules));
  });
  return !chosen.empty() && rewrite(root, [&](mlir::Operation *op) -> Replacement {
    auto found = chosen.find(op);
    return found == chosen.end() || (rules.imposed && rules.imposed(op))
               ? mergeTransposes(op)
               : emitArranged(op, found->second);
  });
}

} // namespace lathe
