// Views of elementwise arithmetic that do not depend on how it is bracketed. They look through
// broadcasts, and take a null Val as one that matches nothing.
#pragma once

#include "ir/build/Build.h"

namespace lathe::raising {

/// `x` before any broadcast.
Val bare(Val x);
/// The number in all elements of a constant.
std::optional<double> numberIn(Val x);
/// Whether `value` is `exact`, up to the rounding of constants of `dtype`.
bool isAbout(double value, double exact, DType dtype);

/// The operand, if `x` is that function of one.
Val operandOf(Unary function, Val x);
/// The operands, or two null ones.
std::pair<Val, Val> operandsOf(Binary function, Val x);
/// The y of y * y.
Val squaredIn(Val x);
/// The y of clamp(y, min, max).
Val clampedIn(Val x, double min, double max);

/// scale * base + offset
struct Line {
  static Line of(Val x);
  /// Whether it is `factor` * `x`.
  bool isMultiple(Val x, double factor) const;

  Val base;
  double scale = 1, offset = 0;
};

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;
std::optional<Cubic> asCubic(Val value, Val x);

/// coefficient * factors / divisors
struct Product {
  /// `whole` stays one factor, even if it is a product.
  static Product of(Val x, Val whole = {});

  /// Takes out one factor, or one divisor, if it is there.
  bool remove(Val part, bool isDivisor = false);
  /// `x` times what is left.
  Val times(Val x) const;

  double coefficient = 1;
  Vals factors, divisors;
  /// The factors, and the products that they were found in.
  Vals parts;
};

struct Term {
  Val value;
  double sign;
};
/// The few terms of a sum or difference, or none.
SmallVector<Term> termsOf(Val x);

} // namespace lathe::raising
