#include "passes/simplify/ShareSizes.h"

#include "ir/analysis/Symbols.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe {
namespace {

/// Whether int32 may wrap on the way to a size that fits, as in samples * 16000 / 44100.
bool dividesProduct(const Dim &size) {
  auto isProduct = [](mlir::AffineExpr part) {
    return part.getKind() == mlir::AffineExprKind::Mul;
  };
  return llvm::any_of(partsOf(size), [&](mlir::AffineExpr part) {
    return isa<mlir::AffineBinaryOpExpr>(part) && !isProduct(part) &&
           part.getKind() != mlir::AffineExprKind::Add &&
           llvm::any_of(partsOf(Dim(part)), isProduct);
  });
}

/// For each symbol, the first tensor that has it as a size.
class FirstSizes {
public:
  void add(Val x) {
    for (auto [axis, size] : llvm::enumerate(x.isStatic() ? Dims() : x.dims()))
      if (size.isSymbolic())
        places.try_emplace(size.expression(nullptr), x, axis);
  }

  bool give(ArrayRef<Dim> sizes) const {
    return !sizes.empty() && llvm::none_of(sizes, std::mem_fn(&Dim::isUnknown)) &&
           llvm::none_of(sizes, dividesProduct) &&
           llvm::all_of(symbolsOf(sizes), [&](auto symbol) { return places.contains(symbol); });
  }

  Size emit(const Dim &size) const {
    if (size.isStatic())
      return size.value();
    auto parts = dyn_cast<mlir::AffineBinaryOpExpr>(size.expression(nullptr));
    if (!parts) {
      auto [x, axis] = places.lookup(size.expression(nullptr));
      return x.size(axis);
    }
    Size a = emit(Dim(parts.getLHS())), b = emit(Dim(parts.getRHS()));
    switch (parts.getKind()) {
      using enum mlir::AffineExprKind;
    case Add:
      return a + b;
    case Mul:
      return a * b;
    case Mod:
      return a % b;
    case FloorDiv:
      return a / b;
    default:
      return ceilDiv(a, b);
    }
  }

private:
  llvm::DenseMap<mlir::AffineExpr, std::pair<Val, int64_t>> places;
};

} // namespace

void shareSizes(Function function) {
  FirstSizes known;
  for (Val x : function.getArguments())
    known.add(x);
  // A type holds the formulas of the values.
  llvm::DenseMap<mlir::Type, Val> shared;
  for (mlir::Operation &op : llvm::make_early_inc_range(function.front())) {
    for (Val result : op.getResults())
      known.add(result);
    Val y = op.getNumResults() == 1 ? op.getResult(0) : Val();
    if (!y || y.constant() || y.dtype() != DType::I32 || !known.give(y.spec().values))
      continue;
    Val &first = shared[y.getType()];
    if (Emitter before(&op); !first) {
      Sizes sizes =
          llvm::map_to_vector<6>(y.spec().values, [&](const Dim &one) { return known.emit(one); });
      first = reshape(sizes.vector(), y.shape());
    }
    y.replaceAllUsesWith(first);
  }
  eraseDeadOps(function);
}

} // namespace lathe
