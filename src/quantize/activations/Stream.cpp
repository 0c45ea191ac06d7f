#include "quantize/activations/Stream.h"

#include "ir/analysis/Match.h"
#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"

namespace lathe::quant {
namespace {

using Ops = SmallVector<mlir::Operation *>;

/// The ops of the norm that ends in `root`, if that is the rsqrt of one, or all of one.
Ops findNorm(mlir::Operation *root) {
  if (isa<NormOp>(root))
    return {root};
  if (!computes(root, Unary::Rsqrt))
    return {};
  Ops found = {root};
  auto source = [&] { return found.back()->getOperand(0).getDefiningOp(); };
  auto takeIf = [&](bool holds) {
    if (holds)
      found.push_back(source());
    return holds;
  };
  while (takeIf(computes(source(), {Binary::Add, Binary::Mul}) &&
                Val(source()->getOperand(1)).splat())) {
  }
  if (!takeIf(llvm::isa_and_present<ReduceOp>(source())) ||
      !takeIf(
          computes(source(), Unary::Square) || computes(source(), Binary::SquaredDifference) ||
          (computes(source(), Binary::Mul) && source()->getOperand(0) == source()->getOperand(1))))
    return {};
  if (takeIf(computes(source(), Binary::Sub)) || computes(found.back(), Binary::SquaredDifference))
    if (auto mean = found.back()->getOperand(1).getDefiningOp<ReduceOp>())
      found.push_back(mean);
  llvm::copy_if(root->getUsers(), std::back_inserter(found),
                [](mlir::Operation *user) { return computes(user, Binary::Mul); });
  return found;
}

} // namespace

bool isScaling(mlir::Operation *op) {
  if (auto layer = llvm::dyn_cast_if_present<ConvOp>(op))
    return isLayer(op) && elementCount(Val(layer.getFilter()).shape()) == layer.getGroups();
  return computes(op, Binary::Mul) && Val(op->getOperand(1)).constant();
}

llvm::DenseSet<mlir::Operation *> findStream(mlir::Operation *root) {
  Ops work;
  root->walk([&](mlir::Operation *op) { work.append(findNorm(op)); });
  llvm::DenseSet<mlir::Operation *> stream(work.begin(), work.end());
  while (!work.empty())
    for (Val x : work.pop_back_val()->getOperands())
      if (mlir::Operation *source = x.getDefiningOp();
          (computes(source, Binary::Add) || llvm::isa_and_present<ReshapeOp, TransposeOp>(source) ||
           isScaling(source)) &&
          stream.insert(source).second)
        work.push_back(source);
  return stream;
}

} // namespace lathe::quant
