// Unary functions in terms of simpler ones. The approximations are as close as float32 can tell.
#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

constexpr double kPi = std::numbers::pi, kLn2 = std::numbers::ln2;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
/// Beyond this, x * x + 1 is x * x.
constexpr double kLarge = 1e9;

/// Horner's rule, from the highest coefficient.
Val polynomial(Val x, ArrayRef<double> coefficients) {
  Val sum = x * coefficients.front();
  for (double coefficient : coefficients.drop_front().drop_back())
    sum = (sum + coefficient) * x;
  return sum + coefficients.back();
}

Val withSignOf(Val x, Val magnitude) { return select(less(x, 0), -magnitude, magnitude); }

/// log(1 + x) as 2 atanh(x / (2 + x)). Five terms serve within 0.3 of zero, and seven up to 1.
Val log1pSeries(Val x, size_t terms) {
  constexpr std::array kTerms{2.0 / 13, 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0};
  Val z = x / (2 + x);
  return z * polynomial(z * z, ArrayRef(kTerms).take_back(terms));
}

/// Runtimes' logarithms are not relatively exact near 1.
Val log1pFormula(Val x) {
  Val series = log1pSeries(x, 5);
  return select(less(abs(x), 0.3), series, log(x + 1));
}

Val expm1Formula(Val x) {
  Val series = x * polynomial(x, {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1});
  return select(less(abs(x), 0.35), series, exp(x) - 1);
}

Val sinhFormula(Val x) {
  Val series = x * polynomial(x * x, {1.0 / 362880, 1.0 / 5040, 1.0 / 120, 1.0 / 6, 1});
  return select(less(abs(x), 1), series, exp(x - kLn2) - exp(-kLn2 - x));
}

/// A Chebyshev fit for z >= 0, with a relative error under 1.2e-7.
Val erfcOfMagnitude(Val z) {
  Val t = 1 / (1 + 0.5 * z);
  return t * exp(polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
                                -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223}) -
                 z * z);
}

Val erfFormula(Val x) {
  Val series = polynomial(x * x, {-1.0 / 1320, 1.0 / 216, -1.0 / 42, 0.1, -1.0 / 3, 1});
  Val size = abs(x);
  return select(less(size, 0.5), series * (x * (2 * std::numbers::inv_sqrtpi)),
                withSignOf(x, 1 - erfcOfMagnitude(size)));
}

/// Giles's two polynomials, which XLA uses too.
Val erfInvFormula(Val x) {
  Val w = -log((1 - x) * (1 + x));
  Val centre =
      polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06,
                           0.00021858087, -0.00125372503, -0.00417768164, 0.246640727, 1.50140941});
  Val tail = polynomial(sqrt(abs(w)) - 3,
                        {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844,
                         0.00573950773, -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
  return x * select(equal(abs(x), 1), kInfinity, select(less(w, 5), centre, tail));
}

/// Stirling's series at z + 4, brought back by the recurrence, and reflected below one half.
Val lgammaFormula(Val x) {
  Val reflects = less(x, 0.5), z = select(reflects, 1 - x, x), y = z + 4, r = 1 / y;
  Val series = r * polynomial(r * r, {-1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12});
  Val shift = log(z * r * ((z + 1) * r) * ((z + 2) * r) * ((z + 3) * r));
  Val direct = (z - 0.5) * log(y) - y + 0.5 * std::log(2 * kPi) + series - shift;
  Val reflected = std::log(kPi) - log(sin(kPi * abs(x - round(x)))) - direct;
  Val exact = select(equal(x, 1) | equal(x, 2), 0, select(reflects, reflected, direct));
  return select(isInf(x), kInfinity, exact);
}

Val digammaFormula(Val x) {
  Val reflects = less(x, 0), z = select(reflects, 1 - x, x), y = z + 5, r = 1 / (y * y);
  Val direct = log(y) - 0.5 / y - r * polynomial(r, {-1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12});
  for (int step = 0; step < 5; ++step)
    direct = direct - 1 / (z + step);
  Val fraction = x - round(x);
  Val value = select(reflects, direct - kPi / tan(kPi * fraction), direct);
  return select(lessEqual(x, 0) & equal(fraction, 0), kNan, value);
}

Val roundFormula(Val x) {
  Val below = floor(x), excess = x - below;
  Val isOdd = notEqual(floor(below * 0.5) * 2, below);
  return select(greater(excess, 0.5) | (equal(excess, 0.5) & isOdd), below + 1, below);
}

/// Adds neighbouring fields of 1, 2, 4, ... bits.
Val popCountFormula(Val x) {
  for (int64_t width = 1; width < bitWidth(x.dtype()); width *= 2) {
    uint64_t mask = ~uint64_t{0} / ((uint64_t{1} << width) + 1);
    x = (x & mask) + (shiftRight(x, width) & mask);
  }
  return x;
}

Val leadingZerosFormula(Val x) {
  for (int64_t width = 1; width < bitWidth(x.dtype()); width *= 2)
    x = x | shiftRight(x, width);
  return popCount(~x);
}

Val realFormula(Unary function, Val x) {
  switch (function) {
    using enum Unary;
  case Abs:
    return looseMax(x, -x);
  case Sign:
    return select(greater(x, 0), 1, isUnsigned(x.dtype()) ? x : select(less(x, 0), -1, x));
  case Cbrt:
    return withSignOf(x, pow(abs(x), 1.0 / 3));
  case Expm1:
    return expm1Formula(x);
  case Log1p:
    return log1pFormula(x);
  case Asin:
    return atan2(x, sqrt((1 - x) * (1 + x)));
  case Acos:
    return atan2(sqrt((1 - x) * (1 + x)), x);
  case Atan:
    return atan2(x, 1);
  case Sinh:
    return sinhFormula(x);
  case Cosh:
    return exp(x - kLn2) + exp(-kLn2 - x);
  case Asinh: {
    Val a = abs(x);
    return withSignOf(
        x, select(greater(a, kLarge), log(a) + kLn2, log1p(a + a * (a / (1 + sqrt(1 + a * a))))));
  }
  case Acosh:
    return select(
        less(x, 1), kNan,
        select(greater(x, kLarge), log(x) + kLn2, log1p(x - 1 + sqrt((x - 1) * (x + 1)))));
  case Atanh:
    return 0.5 * (log1p(x) - log1p(-x));
  case Erf:
    return erfFormula(x);
  case Erfc: {
    Val tail = erfcOfMagnitude(abs(x));
    return select(less(x, 0), 2 - tail, tail);
  }
  case ErfInv:
    return erfInvFormula(x);
  case Lgamma:
    return lgammaFormula(x);
  case Digamma:
    return digammaFormula(x);
  case Softplus:
    return relu(x) + log1pSeries(exp(-abs(x)), 7);
  case Elu:
    return select(greater(x, 0), x, expm1(x));
  case Gelu:
    return x * (0.5 + 0.5 * erf(x * (1 / std::numbers::sqrt2)));
  case GeluTanh:
    return x * sigmoid(std::sqrt(8 / kPi) * (x + 0.044715 * x * x * x));
  case Swish:
    return x * sigmoid(x);
  case HardSwish:
    return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
  case Ceil:
    return -floor(-x);
  case Round:
    return roundFormula(x);
  case RoundAway: {
    Val a = abs(x), below = floor(a);
    return withSignOf(x, select(greaterEqual(a - below, 0.5), below + 1, below));
  }
  case IsNan:
    return notEqual(x, x);
  case IsInf:
    return equal(abs(x), kInfinity);
  case IsFinite:
    return less(abs(x), kInfinity);
  case Not:
    return x ^ -1;
  case PopCount:
    return popCountFormula(x);
  case LeadingZeros:
    return leadingZerosFormula(x);
  default:
    return {};
  }
}

/// The principal values, as C has them away from the branch cuts.
Val complexFormula(Unary function, Val z) {
  Val i = scalarOf(z.dtype(), std::complex<double>(0, 1));
  switch (function) {
    using enum Unary;
  case Conj:
    return makeComplex(real(z), -imag(z));
  case Sign:
    return select(equal(z, 0), z, z / cast(abs(z), z.dtype()));
  case Expm1:
    return exp(z) - 1;
  case Log1p:
    return log(z + 1);
  case Sinh:
    return -i * sin(i * z);
  case Cosh:
    return cos(i * z);
  case Asin:
    return -i * asinh(i * z);
  case Acos:
    return kPi / 2 - asin(z);
  case Atan:
    return -i * atanh(i * z);
  case Asinh: {
    Val flips = less(real(z), 0), right = select(flips, -z, z);
    Val value = log(right + sqrt(right * right + 1));
    return select(flips, -value, value);
  }
  case Acosh:
    return log(z + sqrt(z + 1) * sqrt(z - 1));
  case Atanh:
    return 0.5 * (log1p(z) - log1p(-z));
  default:
    return {};
  }
}

} // namespace

Replacement UnaryOp::decompose() {
  Val x = getInput();
  switch (getFunction()) {
  case Unary::Neg:
    return isInteger(x.dtype()) ? 0 - x : x * -1;
  case Unary::Square:
    return x * x;
  case Unary::Rsqrt:
    return 1 / sqrt(x);
  case Unary::Tan:
    return sin(x) / cos(x);
  case Unary::Sigmoid:
    return 1 / (1 + exp(-x));
  default:
    return (isComplex(x.dtype()) ? complexFormula : realFormula)(getFunction(), x);
  }
}

} // namespace lathe
