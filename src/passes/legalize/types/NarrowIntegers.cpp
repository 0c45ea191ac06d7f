#include "passes/legalize/types/NarrowIntegers.h"

#include "ir/analysis/Match.h"
#include "ir/rewrite/Rewrite.h"
#include "mlir/IR/Iterators.h"
#include "passes/legalize/Ranges.h"

namespace lathe {
namespace {

using enum DType;

bool isWide(Val x) { return x.dtype() == I64; }

/// Whether the low word of the result follows from those of the operands.
bool keepsLowWord(mlir::Operation *op) {
  return op->hasTrait<MovesElements>() || isa<SelectOp, PadOp>(op) ||
         computes(op, {Binary::Add, Binary::Sub, Binary::Mul}) || computes(op, Unary::Neg) ||
         (isa<ReduceOp, ScanOp>(op) && combinerOf(op) == Combiner::Sum);
}

/// An index is in range, so it fits.
bool readsLowWord(mlir::OpOperand &use) {
  auto conversion = dyn_cast<CastOp>(use.getOwner());
  return conversion ? isInteger(conversion.getTo()) && byteWidth(conversion.getTo()) <= 4
                    : isa<GatherOp, GatherNdOp>(use.getOwner()) && use.getOperandNumber() == 1;
}

llvm::DenseSet<mlir::Operation *> findNarrowOps(mlir::ModuleOp program, bool allFit) {
  Ranges ranges;
  auto fits = [&](Val x) {
    return !isWide(x) || allFit ||
           (ranges.of(x).low >= INT32_MIN && ranges.of(x).high <= INT32_MAX);
  };
  llvm::DenseSet<mlir::Operation *> narrow, wrapping;
  auto mayWrap = [&](mlir::OpOperand &use) {
    return readsLowWord(use) || wrapping.contains(use.getOwner());
  };
  program.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](Computation op) {
    Vals results(op->getResults());
    if (llvm::none_of(op->getOperands(), isWide) && llvm::none_of(results, isWide))
      return;
    if (keepsLowWord(op) && isWide(results[0]) && llvm::all_of(op->getUses(), mayWrap))
      wrapping.insert(op);
    auto mayNarrow = [&](mlir::OpOperand &use) { return readsLowWord(use) || fits(use.get()); };
    if (wrapping.contains(op) ||
        (llvm::all_of(op->getOpOperands(), mayNarrow) && llvm::all_of(results, fits)))
      narrow.insert(op);
  });
  return narrow;
}

Val narrowed(Val x) {
  auto conversion = x.getDefiningOp<CastOp>();
  bool wasInteger = conversion && !isFloat(Val(conversion.getInput()).dtype());
  return cast(wasInteger ? Val(conversion.getInput()) : x, I32);
}

} // namespace

void narrowIntegers(mlir::ModuleOp program, bool allFit) {
  llvm::DenseSet<mlir::Operation *> narrow = findNarrowOps(program, allFit);
  rewrite(program, [&](mlir::Operation *op) -> Replacement {
    if (!narrow.contains(op) || isa<BitcastOp>(op))
      return {};
    Vals operands(op->getOperands());
    for (Val &x : operands) {
      // A bound such as the greatest int64 stands for none.
      if (isWide(x) && x.constant() && !keepsLowWord(op))
        x = clamp(x, INT32_MIN, INT32_MAX);
      x = isWide(x) ? narrowed(x) : x;
    }
    bool widens = isa<CastOp>(op) && isWide(op->getResult(0));
    Vals results = widens ? Vals(cast(operands[0], I32)) : reemit(op, operands);
    for (auto [y, old] : llvm::zip(results, Vals(op->getResults())))
      y = cast(y, old.dtype());
    return results;
  });
}

void narrowPorts(Function function) {
  mlir::Block &body = function.front();
  for (Val input : llvm::make_filter_range(body.getArguments(), isWide)) {
    Emitter start(&body.front());
    input.setType(Spec(I32, input.dims()).toType(function.getContext()));
    Val wide = cast(input, I64);
    input.replaceAllUsesExcept(wide, wide.getDefiningOp());
  }
  Emitter end(&body.back());
  for (mlir::OpOperand &output : body.back().getOpOperands())
    if (isWide(output.get()))
      output.set(cast(output.get(), I32));
  updateType(function);
}

} // namespace lathe
