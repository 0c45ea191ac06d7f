#include "ir/dialect/Ops.h"
#include "passes/raise/Algebra.h"
#include "passes/raise/Rules.h"

#include <numbers>

namespace lathe::raising {
namespace {

/// A select between two values by the side of `threshold` that `x` is on.
struct Pieces {
  static std::optional<Pieces> of(Val root) {
    auto choice = root.getDefiningOp<SelectOp>();
    if (!choice)
      return {};
    using enum Binary;
    for (Binary function : {Less, LessEqual, Greater, GreaterEqual}) {
      auto [a, b] = operandsOf(function, choice.getCondition());
      bool isFlipped = !numberIn(b), trueIsAbove = (function >= Greater) != isFlipped;
      std::optional<double> threshold = numberIn(isFlipped ? a : b);
      Val yes = bare(choice.getWhenTrue()), no = bare(choice.getWhenFalse());
      if (threshold && !std::isnan(*threshold))
        return Pieces{isFlipped ? b : a, *threshold, trueIsAbove ? no : yes, trueIsAbove ? yes : no,
                      no};
    }
    return {};
  }

  Val x;
  double threshold;
  Val below, above, whenNan;
};

/// The constant a of a * x.
Val slopeOf(Val value, Val x) {
  Product product = Product::of(value, x);
  bool matches = product.remove(x) && product.divisors.empty() &&
                 std::isfinite(product.coefficient) &&
                 llvm::all_of(product.factors, [](Val factor) { return bool(factor.constant()); });
  return matches ? product.times(scalarOf(x.dtype(), 1)) : Val();
}

/// The k of `value` = k * min(x, 0), or 0.
double multipleOfNegativePart(Val value, Val x) {
  if (Line::of(clampedIn(value, 0, kInfinity)).isMultiple(x, -1))
    return -1;
  if (clampedIn(value, -kInfinity, 0) == x)
    return 1;
  auto [whole, size] = operandsOf(Binary::Sub, value);
  return whole == x && operandOf(Unary::Abs, size) == x ? 2 : 0;
}

/// relu(x) + a * min(x, 0), where the latter may be spelled -relu(-x) or (x - |x|) / 2.
Val raiseRectifierPair(Val root) {
  SmallVector<Term> terms = termsOf(root);
  if (terms.size() != 2)
    return {};
  for (auto [first, second] : {std::pair(terms[0], terms[1]), std::pair(terms[1], terms[0])}) {
    Val x = clampedIn(first.value, 0, kInfinity);
    if (!x || first.sign != 1)
      continue;
    for (Val factor : Product::of(second.value).factors)
      if (double multiple = multipleOfNegativePart(factor, x); multiple != 0)
        if (Val slope = slopeOf(second.value, factor))
          return prelu(x, slope * (multiple * second.sign));
  }
  return {};
}

/// x * gate = scale * function(x)
struct Gate {
  Unary function;
  double scale;
};

std::optional<Gate> gateOf(Val factor, Val x) {
  auto isCubic = [&](Val value, const Cubic &exact) {
    std::optional<Cubic> found = asCubic(value, x);
    return found &&
           llvm::equal(*found, exact, [&](double a, double b) { return isAbout(a, b, x.dtype()); });
  };
  constexpr double kRootHalf = std::numbers::sqrt2 / 2, kCubeWeight = 0.044715;
  constexpr double kTanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  auto [base, scale, offset] = Line::of(factor);
  if (offset == 0) {
    if (operandOf(Unary::Sigmoid, base) == x)
      return Gate{Unary::Swish, scale};
    if (isCubic(operandOf(Unary::Erfc, base), {0, -kRootHalf, 0, 0}))
      return Gate{Unary::Gelu, 2 * scale};
    auto ramp = base.getDefiningOp<ClampOp>();
    if (ramp && ramp.getMin() == 0 && std::isfinite(ramp.getMax()) &&
        isCubic(ramp.getInput(), {ramp.getMax() / 2, ramp.getMax() / 6, 0, 0}))
      return Gate{Unary::HardSwish, scale * ramp.getMax()};
  } else if (offset == scale) {
    if (isCubic(operandOf(Unary::Erf, base), {0, kRootHalf, 0, 0}))
      return Gate{Unary::Gelu, 2 * scale};
    if (isCubic(operandOf(Unary::Tanh, base), {0, kTanhScale, 0, kTanhScale * kCubeWeight}))
      return Gate{Unary::GeluTanh, 2 * scale};
  }
  return {};
}

bool couldGate(Val factor) {
  Val base = Line::of(factor).base;
  return base.getDefiningOp<UnaryOp>() || base.getDefiningOp<ClampOp>();
}

} // namespace

Val raiseClamp(Val root) {
  for (Binary function : {Binary::Max, Binary::LooseMax, Binary::Min, Binary::LooseMin}) {
    auto [x, bound] = operandsOf(function, root);
    if (!numberIn(bound))
      std::swap(x, bound);
    if (std::optional<double> number = numberIn(bound); number && !std::isnan(*number))
      return function == Binary::Max || function == Binary::LooseMax
                 ? clamp(x, *number, kInfinity)
                 : clamp(x, -kInfinity, *number);
  }
  // A select that turns NaN into the bound may be there to do so, and is left.
  std::optional<Pieces> pieces = Pieces::of(root);
  if (!pieces || pieces->whenNan != pieces->x)
    return {};
  if (numberIn(pieces->below) == pieces->threshold)
    return clamp(pieces->x, pieces->threshold, kInfinity);
  return numberIn(pieces->above) == pieces->threshold
             ? clamp(pieces->x, -kInfinity, pieces->threshold)
             : Val();
}

Val raisePiecewise(Val root) {
  if (auto [a, b] = operandsOf(Binary::Max, root); a)
    for (auto [x, scaled] : {std::pair(a, b), std::pair(b, a)})
      if (Val slope = slopeOf(scaled, x); numberIn(slope) > 0.0 && numberIn(slope) < 1.0)
        return prelu(x, slope);
  std::optional<Pieces> pieces = Pieces::of(root);
  if (!pieces || pieces->threshold != 0 || pieces->above != pieces->x)
    return raiseRectifierPair(root);
  Val x = pieces->x, exponent = operandOf(Unary::Expm1, pieces->below);
  if (exponent == x || clampedIn(exponent, -kInfinity, 0) == x)
    return elu(x);
  Val slope = slopeOf(pieces->below, x);
  return slope ? prelu(x, slope) : Val();
}

Val raiseSigmoid(Val root) {
  auto [top, bottom] = operandsOf(Binary::Div, root);
  Line sum = Line::of(bottom);
  Val power = operandOf(Unary::Exp, sum.base);
  if (!power || sum.scale != 1 || sum.offset != 1)
    return {};
  Val x = operandOf(Unary::Neg, power);
  return top * sigmoid(x ? x : -power);
}

Val raiseSoftplus(Val root) {
  // JAX guards the formula against NaN, which softplus keeps anyway.
  if (auto guard = root.getDefiningOp<SelectOp>()) {
    Val x = operandOf(Unary::Softplus, guard.getWhenFalse());
    bool matches = x && bare(guard.getWhenTrue()) == x &&
                   operandsOf(Binary::NotEqual, guard.getCondition()) == std::pair(x, x);
    return matches ? Val(guard.getWhenFalse()) : Val();
  }
  auto [a, b] = operandsOf(Binary::Add, root);
  for (auto [ramp, rest] : {std::pair(a, b), std::pair(b, a)}) {
    Val x = clampedIn(ramp, 0, kInfinity),
        power = operandOf(Unary::Exp, operandOf(Unary::Log1p, rest));
    if (x && operandOf(Unary::Abs, operandOf(Unary::Neg, power)) == x)
      return softplus(x);
  }
  return {};
}

Val raiseGated(Val root) {
  Product all = Product::of(root);
  for (Val factor : llvm::make_filter_range(all.factors, couldGate))
    for (Val x : all.parts) {
      std::optional<Gate> gate = gateOf(factor, x);
      if (!gate)
        continue;
      Product rest = Product::of(root, x);
      rest.coefficient *= gate->scale;
      if (rest.remove(x) && rest.remove(factor))
        return rest.times(unary(gate->function, x));
    }
  return {};
}

} // namespace lathe::raising
