#include "formats/ncnn/write/Batch.h"

#include "ir/analysis/Symbols.h"
#include "ir/dialect/Ops.h"

namespace lathe::ncnn {
namespace {

/// Follows the symbols that stand for the number of samples.
class Samples {
public:
  explicit Samples(Function function) {
    for (Val input : function.getArguments())
      for (auto [axis, dim] : llvm::enumerate(input.dims()))
        for (mlir::AffineExpr symbol : symbolsOf(dim))
          isCount[symbol] |= axis == 0;
  }

  /// Whether the op treats each sample alone, and without regard to how many there are.
  bool keepsApart(mlir::Operation *op) {
    if (auto loop = dyn_cast<WhileOp>(op))
      for (mlir::Region &region : loop->getRegions())
        inherit(loop.getInits(), region.getArguments());
    if (isa<YieldOp>(op) && op->getNumOperands() == op->getParentOp()->getNumResults())
      inherit(op->getOperands(), op->getParentOp()->getResults());
    if (isa<Function, WhileOp, IfOp, YieldOp>(op))
      return true;

    auto computation = dyn_cast<Computation>(op);
    Vals data = dataOperandsOf(op);
    if (llvm::any_of(data, [&](Val x) { return holdsCount(x); }))
      return op->getNumResults() == 1 && isFollowed(op);
    bool hasSamples =
        llvm::any_of(op->getOperands(), [&](Val x) { return !axesOf(x).empty() || holdsCount(x); });
    for (Val y : op->getResults()) {
      // A size that has no formula gets a new symbol.
      adopt(y.dims(), hasSamples && axesOf(y).empty());
      if (axesOf(y).size() > 1)
        return false;
    }
    return !hasSamples || !computation || isParallel(computation, data);
  }

  /// A model that squeezes the axis away takes one sample at a time in the source too.
  bool demandsOne(ReshapeOp op) const {
    Val x = op.getInput(), y = op.getResult();
    return y.isStatic() && axesOf(x) == Ints{0} && llvm::count(x.shape(), kUnknown) == 1 &&
           isa<mlir::AffineSymbolExpr>(x.dim(0).expression(nullptr)) &&
           elementCount(x.shape().drop_front()) == elementCount(y.shape());
  }

private:
  void adopt(ArrayRef<Dim> dims, bool areCounts) {
    for (mlir::AffineExpr symbol : symbolsOf(dims))
      isCount.try_emplace(symbol, areCounts);
  }

  void inherit(mlir::ValueRange from, mlir::ValueRange to) {
    for (auto [x, y] : llvm::zip(from, to))
      for (auto [old, dim] : llvm::zip(Val(x).dims(), Val(y).dims()))
        adopt(dim, counts(old));
  }

  bool counts(const Dim &dim) const {
    return llvm::any_of(symbolsOf(dim),
                        [&](mlir::AffineExpr symbol) { return isCount.lookup(symbol); });
  }

  Ints axesOf(Val x) const {
    return Ints(llvm::make_filter_range(range(x.rank()),
                                        [&](int64_t axis) { return counts(x.dim(axis)); }));
  }

  bool holdsCount(Val x) const {
    return llvm::any_of(x.spec().values, [&](const Dim &value) { return counts(value); });
  }

  /// Whether the op's result shows which of its elements come from the count.
  static bool isFollowed(mlir::Operation *op) {
    Spec result = Spec::of(op->getResult(0));
    return result.isTrackable() && (op->hasTrait<MovesElements>() ||
                                    llvm::none_of(result.elements(), std::mem_fn(&Dim::isUnknown)));
  }

  bool isParallel(Computation op, ArrayRef<Val> data) const {
    if (op->hasTrait<Pointwise>() || isa<ShapeOp, BroadcastOp, SpaceToBatchOp, BatchToSpaceOp>(op))
      return true;
    if (isa<ReshapeOp>(op))
      return keepsOrder(data.front(), op->getResult(0));
    Factors factors = op.getFactors();
    for (auto [x, axes] : llvm::zip(data, factors.operands))
      for (int64_t axis : axesOf(x))
        if (!factors.isParallel(axes[axis]))
          return false;
    return true;
  }

  /// A reshape may merge the samples' axis with others, or split them off again.
  bool keepsOrder(Val x, Val y) const {
    Ints from = axesOf(x), to = axesOf(y);
    if (from.empty() || to.empty())
      return from.empty() && to.empty();
    Dim before = product(ArrayRef<Dim>(x.dims()).take_front(from[0]));
    Dim after = product(ArrayRef<Dim>(y.dims()).take_front(to[0]));
    return before == after || !(x.dim(from[0]) == y.dim(to[0]));
  }

  llvm::DenseMap<mlir::AffineExpr, bool> isCount;
};

} // namespace

mlir::Operation *findOpAcrossSamples(Function function) {
  Samples samples(function);
  if (llvm::any_of(function.getOps<ReshapeOp>(),
                   [&](ReshapeOp op) { return samples.demandsOne(op); }))
    return nullptr;
  mlir::Operation *found = nullptr;
  function.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
    found = samples.keepsApart(op) ? nullptr : op;
    return found ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  });
  return found;
}

} // namespace lathe::ncnn
