// Special functions of floats, with NumPy's broadcasting. Outside its domain, each gives NaN.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// The regularized lower and upper incomplete gamma functions, P(a, x) and Q(a, x).
Val igamma(Val a, Val x);
Val igammac(Val a, Val x);
/// The derivative of P(a, x) by a.
Val igammaByShape(Val a, Val x);
/// The derivative by a of a sample `x` of the gamma distribution, as its quantile stays the same.
Val gammaSampleByShape(Val a, Val x);
/// The regularized incomplete beta function.
Val betainc(Val a, Val b, Val x);
/// Hurwitz's zeta function: the sum of (q + k) ^ -x over k = 0, 1, ...
Val zeta(Val x, Val q);
/// The n-th derivative of digamma.
Val polygamma(Val n, Val x);
/// The modified Bessel functions of the first kind, times exp(-|x|).
Val besselI0e(Val x);
Val besselI1e(Val x);
/// The inverse of the standard normal distribution function.
Val normalQuantile(Val p);
/// That of the standard normal distribution between `low` and `high`, however far out they are.
Val truncatedNormalQuantile(Val p, Val low, Val high);
/// The float next to `from` in the direction of `to`.
Val nextAfter(Val from, Val to);

} // namespace lathe
