#include "passes/legalize/types/SplitComplex.h"

#include "ir/analysis/Match.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "passes/legalize/types/ComplexFormulas.h"

namespace lathe {
namespace {

bool isComplexValue(Val x) { return isComplex(x.dtype()); }

/// Both parts have the shape of `z`.
Parts partsOf(Val z) {
  BinaryOp pair = definedBy(z, Binary::Complex);
  if (!pair)
    return {real(z), imag(z)};
  Val re = pair.getLhs(), im = pair.getRhs();
  if (re.dims() == im.dims())
    return {re, im};
  Sizes shape = (re + im).sizes();
  return {broadcast(re, shape), broadcast(im, shape)};
}

Val joined(const Parts &z) { return makeComplex(z.re, z.im); }

Replacement splitUnary(UnaryOp op) {
  Val z = op.getInput();
  Unary function = op.getFunction();
  if (isComplexValue(op.getResult()))
    return joined(complexUnary(function, partsOf(z)));
  if (!definedBy(z, Binary::Complex))
    return {};
  Parts parts = partsOf(z);
  return function == Unary::Real ? parts.re : function == Unary::Imag ? parts.im : magnitude(parts);
}

Replacement splitBinary(BinaryOp op) {
  if (op.getFunction() == Binary::Complex)
    return {};
  Parts a = partsOf(op.getLhs()), b = partsOf(op.getRhs());
  if (op.getFunction() == Binary::Equal)
    return equal(a.re, b.re) & equal(a.im, b.im);
  if (op.getFunction() == Binary::NotEqual)
    return notEqual(a.re, b.re) | notEqual(a.im, b.im);
  return joined(complexBinary(op.getFunction(), a, b));
}

Replacement splitCast(CastOp op) {
  Val x = op.getInput();
  DType part = partOf(op.getTo());
  if (!isComplexValue(x))
    return makeComplex(cast(x, part), scalarOf(part, 0));
  Parts z = partsOf(x);
  if (op.getTo() == DType::Bool)
    return notEqual(z.re, 0) | notEqual(z.im, 0);
  return isComplex(op.getTo()) ? makeComplex(cast(z.re, part), cast(z.im, part)) : cast(z.re, part);
}

/// For an op that treats the two parts alike and apart.
Replacement splitLinear(mlir::Operation *op) {
  Vals reals(op->getOperands()), imaginaries = reals;
  for (auto [re, im] : llvm::zip(reals, imaginaries))
    if (isComplexValue(re)) {
      Parts z = partsOf(re);
      re = z.re;
      im = z.im;
    }
  return joined({reemit(op, reals)[0], reemit(op, imaginaries)[0]});
}

/// For a product of the first two operands, plus any bias.
Replacement splitProduct(mlir::Operation *op) {
  Parts a = partsOf(op->getOperand(0)), b = partsOf(op->getOperand(1)), bias;
  if (op->getNumOperands() > 2)
    bias = partsOf(op->getOperand(2));
  auto times = [&](Val x, Val y, Val plus = {}) {
    return reemit(op, plus ? Vals{x, y, plus} : Vals{x, y})[0];
  };
  return joined({times(a.re, b.re, bias.re) - times(a.im, b.im),
                 times(a.re, b.im, bias.im) + times(a.im, b.re)});
}

Replacement decomposed(mlir::Operation *op) { return llvm::cast<Computation>(op).decompose(); }

Replacement split(mlir::Operation *op) {
  if (op->hasTrait<MovesElements>() || isa<PadOp, SelectOp>(op))
    return splitLinear(op);
  if (op->hasTrait<SumsProducts>())
    return splitProduct(op);
  if (combinerOf(op) && combinerOf(op) != Combiner::Prod && !op->hasTrait<Orders>())
    return splitLinear(op);
  return llvm::TypeSwitch<mlir::Operation *, Replacement>(op)
      .Case([](UnaryOp op) { return splitUnary(op); })
      .Case([](BinaryOp op) { return splitBinary(op); })
      .Case([](CastOp op) { return splitCast(op); })
      .Case([](ShapeOp op) {
        return definedBy(op.getInput(), Binary::Complex) ? shapeOf(partsOf(op.getInput()).re)
                                                         : Val();
      })
      .Default(decomposed);
}

} // namespace

void splitComplex(mlir::ModuleOp program, function_ref<bool(mlir::Operation *)> keeps) {
  rewrite(program, [&](mlir::Operation *op) -> Replacement {
    bool meetsComplex = llvm::any_of(op->getOperands(), isComplexValue) ||
                        llvm::any_of(op->getResults(), isComplexValue);
    return meetsComplex && isa<Computation>(op) && !keeps(op) ? split(op) : Replacement();
  });
}

} // namespace lathe
