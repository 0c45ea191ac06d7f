#include "formats/onnx/write/Routes.h"

namespace lathe::onnx::writer {

constexpr StringRef kGuarded = "onnx.guarded";

const Routes &Routes::all() {
  static const Routes routes = [] {
    Routes table;
    for (auto *add :
         {addElementwise, addConversions, addLevels, addMovement, addIndexing, addReductions,
          addSearches, addProducts, addImages, addSequenceLayers, addControlFlow})
      add(table);
    return table;
  }();
  return routes;
}

std::optional<Verdict> retyped(DType dtype, Types types) {
  if (types.empty() || llvm::is_contained(types, dtype))
    return std::nullopt;
  for (DType wider : types)
    if (isFloat(wider) == isFloat(dtype) && holdsAllOf(wider, dtype))
      return Verdict::computeAs(dtype, wider);
  return Verdict::decompose(format("ONNX Runtime has no kernel for it in {0}", nameOf(dtype)));
}

Val guarded(Val y) {
  // Where the op has been simplified away, `y` is an older value, which has readers.
  if (y.use_empty() && !y.constant())
    y.getDefiningOp()->setAttr(kGuarded, mlir::UnitAttr::get(y.getContext()));
  return y;
}

SmallVector<mlir::Operation *> readersOf(Val x) {
  SmallVector<mlir::Operation *> readers, pending(x.getUsers());
  while (!pending.empty())
    if (mlir::Operation *op = pending.pop_back_val(); isa<ReshapeOp, TransposeOp>(op))
      llvm::append_range(pending, op->getUsers());
    else if (!isa<ShapeOp>(op))
      readers.push_back(op);
  return readers;
}

Val beforeViews(Val x) {
  while (llvm::isa_and_present<ReshapeOp, TransposeOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  return x;
}

Verdict Routes::judge(mlir::Operation *op, Facts &facts) const {
  auto isComplexValue = [](Val x) { return isComplex(x.dtype()); };
  if (!isa<ConstantOp>(op) && (llvm::any_of(op->getOperands(), isComplexValue) ||
                               llvm::any_of(op->getResults(), isComplexValue)))
    return Verdict::refuse(kNoComplex.str());
  if (op->hasAttr(kGuarded))
    return Verdict::legal();
  auto found = rows.find(op->getName().getTypeID());
  if (found == rows.end() && !isa<Computation>(op))
    return Verdict::refuse("ONNX has no such operator");
  DType dtype = op->getNumOperands() > 0 ? Val(op->getOperand(0)).dtype() : F32;
  if (found == rows.end())
    return isFloat(dtype) && bitWidth(dtype) == 16 ? Verdict::computeAs(dtype, F32)
                                                   : Verdict::decompose();
  const Row &row = found->second;
  if (std::optional<Verdict> other = retyped(dtype, row.types))
    return *other;
  return row.judge ? row.judge(op, facts) : Verdict::legal();
}

void Routes::write(Writer &w, mlir::Operation *op) const {
  rows.at(op->getName().getTypeID()).write(w, op);
}

} // namespace lathe::onnx::writer
