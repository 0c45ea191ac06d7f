// jax.export writes erfc, and so the exact GELU, as some sixty ops of piecewise polynomials. They
// are known by their outline, and then by their values.
#include "ir/dialect/Ops.h"
#include "passes/raise/Algebra.h"
#include "passes/raise/Rules.h"

namespace lathe::raising {
namespace {

constexpr size_t kMostOps = 256;

/// Emits `value` again for the values in `known`. It is null if it depends on any other.
Val recomputed(Val value, llvm::DenseMap<mlir::Value, Val> &known) {
  value = bare(value);
  if (std::optional<double> number = numberIn(value))
    return scalarOf(value.dtype(), *number);
  if (!known.try_emplace(value).second)
    return known[value];
  mlir::Operation *op = value.getDefiningOp();
  if (!op || !op->hasTrait<Pointwise>() || known.size() > kMostOps)
    return {};
  Vals operands;
  for (Val operand : op->getOperands())
    if (!operands.emplace_back(recomputed(operand, known)))
      return {};
  Val result = reemit(op, operands).front();
  return known[value] = result;
}

} // namespace

Val raiseErfc(Val root) {
  // |x| < 1 ? 1 - erf(x) : a formula for the tails
  auto choice = root.getDefiningOp<SelectOp>();
  if (!choice)
    return {};
  auto [size, limit] = operandsOf(Binary::Less, choice.getCondition());
  Val x = operandOf(Unary::Abs, size);
  if (!x || numberIn(limit) != 1.0 ||
      numberIn(operandsOf(Binary::Sub, choice.getWhenTrue()).first) != 1.0)
    return {};

  SmallVector<double> points = {-kInfinity, -1e6, -100, 100, 1e6, kInfinity};
  for (int step = -9 * 16; step <= 9 * 16; ++step)
    points.push_back(step / 16.0);
  llvm::DenseMap<mlir::Value, Val> known{{x, constant(Tensor::of<double>(points).cast(x.dtype()))}};
  Val values = recomputed(root, known);
  if (!values || !values.constant())
    return {};
  double slack = x.dtype() == DType::F64 ? 1e-13 : 1e-5;
  auto isErfc = [&](double point, double value) {
    return std::abs(value - std::erfc(point)) <= slack * std::erfc(point);
  };
  return llvm::equal(points, values.constant().toVector<double>(), isErfc) ? erfc(x) : Val();
}

} // namespace lathe::raising
