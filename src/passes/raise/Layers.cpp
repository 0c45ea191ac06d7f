#include "passes/raise/Layers.h"

#include "passes/Passes.h"
#include "passes/ProgramPass.h"

namespace lathe {

static void raiseLayers(mlir::Operation *root, const Wanted &wanted) {
  raiseRecurrentLayers(root, wanted);
  // What the rules give is a composite op, behind views that put its axes back.
  auto isWanted = [&](Val y) {
    while (y && y.getDefiningOp()->hasTrait<GivesView>())
      y = y.getDefiningOp()->getOperand(0);
    return y && wanted(y.getDefiningOp());
  };
  SmallVector<MatMulOp> products;
  root->walk([&](MatMulOp op) { products.push_back(op); });
  for (MatMulOp op : products)
    if (auto [last, y] = raiseAttention(op); isWanted(y))
      last->getResult(0).replaceAllUsesWith(y);
  rewrite(root, [&](mlir::Operation *op) {
    Val y = raiseRotary(op);
    return isWanted(y) ? y : Val();
  });
  mergeEqualOps(root);
}

std::unique_ptr<mlir::Pass> createRaiseLayersPass(Wanted wanted) {
  return createProgramPass(
      "raise-layers", "Finds attention, rotary positions and recurrent layers",
      [wanted = std::move(wanted)](mlir::Operation *root) { raiseLayers(root, wanted); });
}

} // namespace lathe
