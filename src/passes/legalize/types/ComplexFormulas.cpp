#include "passes/legalize/types/ComplexFormulas.h"

namespace lathe {
namespace {

Parts operator+(const Parts &a, const Parts &b) { return {a.re + b.re, a.im + b.im}; }
Parts operator-(const Parts &a, const Parts &b) { return {a.re - b.re, a.im - b.im}; }
Parts operator*(const Parts &a, const Parts &b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// The divisor is scaled first, so that its square cannot overflow.
Parts operator/(const Parts &a, const Parts &b) {
  Val scale = looseMax(abs(b.re), abs(b.im)), isZero = equal(scale, 0);
  Val re = select(isZero, 1, b.re / scale), im = select(isZero, 0, b.im / scale);
  Val divisor = b.re * re + b.im * im;
  return {(a.re * re + a.im * im) / divisor, (a.im * re - a.re * im) / divisor};
}

Parts realLike(const Parts &z, double value) {
  return {scalarOf(z.re.dtype(), value), scalarOf(z.re.dtype(), 0)};
}
Parts timesI(const Parts &z) { return {-z.im, z.re}; }
Parts overI(const Parts &z) { return {z.im, -z.re}; }

/// `size`, negated where `x` is negative or -0.
Val withSignOf(Val size, Val x) { return select(less(x, 0) | less(1 / x, 0), -size, size); }

Parts exponential(const Parts &z) {
  Val size = exp(z.re);
  return {size * cos(z.im), select(equal(z.im, 0), z.im, size * sin(z.im))};
}

Parts exponentialLessOne(const Parts &z) {
  return {expm1(z.re) * cos(z.im) - 2 * square(sin(z.im * 0.5)), exponential(z).im};
}

Parts logarithm(const Parts &z) { return {log(magnitude(z)), atan2(z.im, z.re)}; }

Parts logarithmOfOnePlus(const Parts &z) {
  Parts far = logarithm({z.re + 1, z.im});
  Val near = log1p(z.re * (z.re + 2) + square(z.im)) * 0.5;
  return {select(less(abs(z.re) + abs(z.im), 0.5), near, far.re), far.im};
}

/// The larger part comes from a sum, and the smaller from a quotient, so that nothing cancels.
Parts root(const Parts &z) {
  Val larger = sqrt(magnitude(z) * 0.5 + abs(z.re) * 0.5);
  Val smaller = select(equal(larger, 0), 0, abs(z.im) / (larger * 2));
  Val isLeft = less(z.re, 0);
  return {select(isLeft, smaller, larger), withSignOf(select(isLeft, larger, smaller), z.im)};
}

Parts hyperbolicSine(const Parts &z) { return {sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im)}; }
Parts hyperbolicCosine(const Parts &z) { return {cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im)}; }

/// Past 20 the result is 1 to within rounding, and the squares would overflow.
Parts hyperbolicTangent(const Parts &z) {
  Val x = min(max(z.re, -20), 20), divisor = square(sinh(x)) + square(cos(z.im));
  return {sinh(x) * cosh(x) / divisor, sin(z.im) * cos(z.im) / divisor};
}

/// Kahan's forms, from the roots of 1 - z and 1 + z, keep the branch cuts and do not cancel.
Parts inverseSineOrCosine(const Parts &z, bool isCosine) {
  Parts a = root({1 - z.re, -z.im}), b = root({1 + z.re, z.im});
  Val im = asinh(a.re * b.im - a.im * b.re);
  if (isCosine)
    return {2 * atan2(a.re, b.re), -im};
  return {atan2(z.re, a.re * b.re - a.im * b.im), im};
}

Parts inverseHyperbolicCosine(const Parts &z) {
  Parts a = root({z.re - 1, z.im}), b = root({z.re + 1, z.im});
  return {asinh(a.re * b.re + a.im * b.im), 2 * atan2(a.im, b.re)};
}

Parts inverseHyperbolicTangent(const Parts &z) {
  Parts twice = logarithmOfOnePlus(z) - logarithmOfOnePlus({-z.re, -z.im});
  return {twice.re * 0.5, twice.im * 0.5};
}

Parts power(const Parts &base, const Parts &exponent) {
  Parts general = exponential(exponent * logarithm(base));
  Val ofZero = equal(base.re, 0) & equal(base.im, 0) & greater(exponent.re, 0);
  Val toZero = equal(exponent.re, 0) & equal(exponent.im, 0);
  return {select(toZero, 1, select(ofZero, 0, general.re)), select(toZero | ofZero, 0, general.im)};
}

} // namespace

Val magnitude(const Parts &z) {
  Val a = abs(z.re), b = abs(z.im), isWide = greater(a, b);
  Val larger = select(isWide, a, b), smaller = select(isWide, b, a);
  return larger * sqrt(1 + square(select(equal(a, b), 1, smaller / larger)));
}

Parts complexUnary(Unary function, const Parts &z) {
  switch (function) {
  case Unary::Neg:
    return {-z.re, -z.im};
  case Unary::Conj:
    return {z.re, -z.im};
  case Unary::Sign: {
    Val size = magnitude(z), divisor = select(equal(size, 0), 1, size);
    return {z.re / divisor, z.im / divisor};
  }
  case Unary::Square:
    return z * z;
  case Unary::Sqrt:
    return root(z);
  case Unary::Rsqrt:
    return realLike(z, 1) / root(z);
  case Unary::Exp:
    return exponential(z);
  case Unary::Expm1:
    return exponentialLessOne(z);
  case Unary::Log:
    return logarithm(z);
  case Unary::Log1p:
    return logarithmOfOnePlus(z);
  case Unary::Sigmoid: {
    Parts centered = hyperbolicTangent({z.re * 0.5, z.im * 0.5});
    return {centered.re * 0.5 + 0.5, centered.im * 0.5};
  }
  case Unary::Sinh:
    return hyperbolicSine(z);
  case Unary::Cosh:
    return hyperbolicCosine(z);
  case Unary::Tanh:
    return hyperbolicTangent(z);
  case Unary::Sin:
    return overI(hyperbolicSine(timesI(z)));
  case Unary::Cos:
    return hyperbolicCosine(timesI(z));
  case Unary::Tan:
    return overI(hyperbolicTangent(timesI(z)));
  case Unary::Asin:
  case Unary::Acos:
    return inverseSineOrCosine(z, function == Unary::Acos);
  case Unary::Atan:
    return overI(inverseHyperbolicTangent(timesI(z)));
  case Unary::Asinh:
    return overI(inverseSineOrCosine(timesI(z), false));
  case Unary::Acosh:
    return inverseHyperbolicCosine(z);
  case Unary::Atanh:
    return inverseHyperbolicTangent(z);
  default:
    refuse("{0} has no form in real arithmetic", nameOf(function));
  }
}

Parts complexBinary(Binary function, const Parts &a, const Parts &b) {
  switch (function) {
  case Binary::Add:
    return a + b;
  case Binary::Sub:
    return a - b;
  case Binary::Mul:
    return a * b;
  case Binary::Div:
    return a / b;
  case Binary::Pow:
    return power(a, b);
  default:
    refuse("{0} has no form in real arithmetic", nameOf(function));
  }
}

} // namespace lathe
