#include "passes/legalize/types/Float64Formulas.h"

#include <numbers>

namespace lathe {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::pi;

/// The Bernoulli numbers B2, B4, ... With them, Stirling's series is exact from kShift on.
constexpr double kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6};
constexpr int kShift = 10;

/// The sum of B(n) / divisor(n) / y ^ n over n = 2, 4, ...
Val bernoulliSeries(Val y, function_ref<double(double)> divisor) {
  Val r = 1 / (y * y), sum = scalarOf(DType::F64, 0);
  for (int k = std::ssize(kBernoulli); k > 0; --k)
    sum = (sum + kBernoulli[k - 1] / divisor(2 * k)) * r;
  return sum;
}

/// The even part of Laplace's continued fraction, which converges from 2 on.
Val erfcTail(Val x) {
  constexpr int kTerms = 24;
  Val z = looseMin(x, 30), twice = 2 * z * z, fraction = twice + (4 * kTerms + 1);
  for (int k = kTerms; k > 0; --k)
    fraction = twice + (4 * k - 3) - (2 * k - 1) * 2 * k / fraction;
  return 2 * inv_sqrtpi * z * exp(-z * z) / fraction;
}

/// 1 - erf(x) cancels as x grows.
Val erfcFormula(Val x) {
  Val tail = erfcTail(x);
  return select(greater(x, 2), tail, 1 - erf(x));
}

/// Up to 2, a series whose terms have one sign.
Val erfFormula(Val x) {
  constexpr int kTerms = 32;
  Val twice = 2 * x * x, sum = scalarOf(DType::F64, 1);
  for (int k = kTerms; k > 0; --k)
    sum = 1 + sum * twice / (2 * k + 1);
  return select(greater(abs(x), 2), sign(x) * (1 - erfcTail(abs(x))),
                2 * inv_sqrtpi * x * exp(-x * x) * sum);
}

// Kahan's formulas, in which the rounding of a number near 1 cancels.
Val expm1Formula(Val x) {
  Val u = exp(x);
  return select(equal(u, 1), x, select(less(abs(x), 1), (u - 1) * x / log(u), u - 1));
}

Val log1pFormula(Val x) {
  Val u = x + 1;
  return select(equal(u, 1), x, select(less(x, 1), log(u) * x / (u - 1), log(u)));
}

/// Winitzki's estimate, and Halley's method, which triples the digits with each step.
Val erfInvFormula(Val x) {
  constexpr double kA = 0.147;
  Val size = abs(x), w = log1p(-size) + log1p(size), c = 2 / (pi * kA) + w * 0.5;
  Val y = sqrt(relu(sqrt(c * c - w / kA) - c));
  for (int step = 0; step < 3; ++step) {
    Val excess = select(less(size, 0.5), erf(y) - size, (1 - size) - erfcFormula(y));
    y = y - excess / (2 * inv_sqrtpi * exp(-y * y) + y * excess);
  }
  return select(equal(size, 1), kInfinity, y) * sign(x);
}

Val lgammaFormula(Val x) {
  Val reflects = less(x, 0.5), z = select(reflects, 1 - x, x), y = z + kShift, ratio = z / y;
  for (int step = 1; step < kShift; ++step)
    ratio = ratio * ((z + step) / y);
  Val series = y * bernoulliSeries(y, [](double n) { return n * (n - 1); });
  Val direct = (z - 0.5) * log(y) - y + 0.5 * std::log(2 * pi) + series - log(ratio);
  Val value = select(reflects, std::log(pi) - log(sin(pi * abs(x - round(x)))) - direct, direct);
  return select(isInf(x), kInfinity, select(equal(x, 1) | equal(x, 2), 0, value));
}

Val digammaFormula(Val x) {
  Val reflects = less(x, 0), z = select(reflects, 1 - x, x), y = z + kShift;
  Val direct = log(y) - 0.5 / y - bernoulliSeries(y, [](double n) { return n; });
  for (int step = 0; step < kShift; ++step)
    direct = direct - 1 / (z + step);
  Val fraction = x - round(x), isPole = lessEqual(x, 0) & equal(fraction, 0);
  return select(isPole, std::nan(""), select(reflects, direct - pi / tan(pi * fraction), direct));
}

} // namespace

Val float64Formula(Unary function, Val x) {
  switch (function) {
  case Unary::Expm1:
    return expm1Formula(x);
  case Unary::Log1p:
    return log1pFormula(x);
  case Unary::Erf:
    return erfFormula(x);
  case Unary::Sinh:
    return select(less(abs(x), 1), 0.5 * (expm1(x) - expm1(-x)), exp(x - ln2) - exp(-ln2 - x));
  case Unary::Softplus:
    return relu(x) + log1p(exp(-abs(x)));
  case Unary::Erfc:
    return erfcFormula(x);
  case Unary::ErfInv:
    return erfInvFormula(x);
  case Unary::Lgamma:
    return lgammaFormula(x);
  case Unary::Digamma:
    return digammaFormula(x);
  default:
    return {};
  }
}

} // namespace lathe
