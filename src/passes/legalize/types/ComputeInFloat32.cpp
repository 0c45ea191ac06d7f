#include "passes/legalize/types/ComputeInFloat32.h"

#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe {
namespace {

/// Marks a cast that only gives a float32 result the source's type back, and that may be skipped.
constexpr StringRef kRestores = "lathe.restores";

bool isOtherFloat(Val x) { return isFloat(x.dtype()) && x.dtype() != DType::F32; }

/// The float32 that `x` stands for, or null.
Val standIn(Val x) {
  auto op = x.getDefiningOp<CastOp>();
  if (!op || !isOtherFloat(x) || Val(op.getInput()).dtype() != DType::F32)
    return {};
  return x.dtype() == DType::F64 || op->hasAttr(kRestores) ? op.getInput() : Val();
}

Val restore(Val y, DType type) {
  Val restored = cast(y, type);
  if (auto op = restored.getDefiningOp<CastOp>(); op && op.getInput() == y)
    op->setAttr(kRestores, mlir::UnitAttr::get(op.getContext()));
  return restored;
}

Replacement inFloat32(mlir::Operation *op) {
  Vals operands(op->getOperands());
  const auto *other = llvm::find_if(operands, isOtherFloat);
  if (!isa<Computation>(op) || other == operands.end())
    return {};
  DType type = other->dtype();
  if (auto conversion = dyn_cast<CastOp>(op)) {
    Val wide = standIn(*other);
    return wide && bitWidth(conversion.getTo()) >= 32 && isFloat(conversion.getTo())
               ? cast(wide, conversion.getTo())
               : Val();
  }
  auto pair = dyn_cast<BinaryOp>(op);
  if (isa<BitcastOp>(op) || (pair && pair.getFunction() == Binary::Complex))
    return {};
  // One operand that was computed must not cost the others their digits.
  auto hasMoreDigits = [](Val x) {
    return x.dtype() == DType::F64 && !standIn(x) &&
           !(x.splat() && static_cast<float>(*x.splat()) == *x.splat());
  };
  if (onlyMovesElements(op) && (llvm::none_of(operands, [](Val x) { return bool(standIn(x)); }) ||
                                llvm::any_of(operands, hasMoreDigits)))
    return {};

  bool rounds = type != DType::F64 && isDiscontinuous(op);
  for (Val &x : operands)
    if (Val wide = standIn(x))
      x = rounds ? cast(cast(wide, type), DType::F32) : wide;
    else if (isOtherFloat(x))
      x = cast(x, DType::F32);
  assume(op,
         type == DType::F64
             ? "float64 arithmetic is done in float32"
             : format("{0} arithmetic is done in float32, and rounded less often", nameOf(type)));
  Vals results = reemit(op, operands);
  for (auto [y, old] : llvm::zip(results, Vals(op->getResults())))
    if (isOtherFloat(old))
      y = restore(y, old.dtype());
  return results;
}

} // namespace

bool isDiscontinuous(mlir::Operation *op) {
  using enum Unary;
  using enum Binary;
  if (auto unary = dyn_cast<UnaryOp>(op))
    return isRounding(unary.getFunction()) ||
           llvm::is_contained({Sign, IsInf, IsFinite}, unary.getFunction());
  if (auto binary = dyn_cast<BinaryOp>(op))
    return isComparison(binary.getFunction()) ||
           llvm::is_contained({Rem, FloorDiv, FloorMod}, binary.getFunction());
  return op->hasTrait<Orders>() || op->hasTrait<SizesFromData>();
}

bool onlyMovesElements(mlir::Operation *op) {
  auto scatter = dyn_cast<ScatterOp>(op);
  return op->hasTrait<MovesElements>() || isa<PadOp, SelectOp, ShapeOp>(op) ||
         (scatter && scatter.getCombiner() == Combiner::Replace);
}

void computeInFloat32(mlir::ModuleOp program) {
  rewrite(program, inFloat32);
  program.walk([](CastOp op) { op->removeAttr(kRestores); });
}

} // namespace lathe
