#include "quantize/activations/Dynamic.h"

#include "ir/dialect/Ops.h"
#include "quantize/activations/Stream.h"
#include "quantize/weights/Shrink.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace lathe::quant {

static bool isTrueLayer(mlir::Operation *op) {
  return op->hasTrait<HasWeights>() && !isScaling(op);
}

/// The ops that read, at any distance, a result of one that `isSource`.
static OpSet findOpsAfter(mlir::Operation *root, function_ref<bool(mlir::Operation *)> isSource) {
  OpSet after;
  root->walk([&](mlir::Operation *op) {
    if (isSource(op) || after.contains(op))
      after.insert_range(op->getUsers());
    if (isa<YieldOp>(op) && after.contains(op))
      after.insert(op->getParentOp());
  });
  return after;
}

OpSet findOpsAfterLayers(mlir::Operation *root) { return findOpsAfter(root, isTrueLayer); }

bool liesBetweenLayers(mlir::Operation *root, const OpSet &some) {
  OpSet inner = findOpsAfterLayers(root);
  return llvm::any_of(
      findOpsAfter(root, [&](auto *op) { return some.contains(op) && inner.contains(op); }),
      isTrueLayer);
}

OpSet takeDynamicLayers(ArrayRef<mlir::Operation *> ops, OpSet &integer, const KernelRules &rules) {
  // From this many on, integers that go from layer to layer save time.
  int longChain = rules.hasDynamicConvolutions() ? 3 : 1;
  llvm::EquivalenceClasses<mlir::Operation *> groups;
  llvm::DenseMap<mlir::Operation *, int> chains;
  for (mlir::Operation *op : ops) {
    if (!integer.contains(op))
      continue;
    groups.insert(op);
    int chain = 0;
    for (Val x : op->getOperands())
      if (mlir::Operation *source = x.getDefiningOp(); chains.contains(source)) {
        groups.unionSets(op, source);
        chain = std::max(chain, chains[source]);
      }
    chains[op] = chain + (isTrueLayer(op) && !isa<DenseOp>(op));
  }
  OpSet deep, dynamic;
  for (auto [op, chain] : chains)
    if (chain >= longChain)
      deep.insert(groups.getLeaderValue(op));
  auto shallow = llvm::make_filter_range(llvm::make_first_range(chains), [&](mlir::Operation *op) {
    return !deep.contains(groups.getLeaderValue(op));
  });
  dynamic.insert_range(llvm::make_filter_range(shallow, mayShrink));
  // Else a model of tiny layers would not be quantized at all.
  if (!dynamic.empty())
    for (mlir::Operation *op : shallow)
      integer.erase(op);
  return dynamic;
}

} // namespace lathe::quant
