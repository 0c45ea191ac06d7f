#include "formulas/SpecialFunctions.h"

#include "ir/build/Build.h"

namespace lathe {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kMostIterations = 2000;

/// `x` in a type of at least 32 bits.
Val widened(Val x) {
  LATHE_REQUIRE(isFloat(x.dtype()), "expected floats, but got {0}", typeText(x.spec()));
  return x.dtype() == DType::F64 ? x : cast(x, DType::F32);
}

double epsilonOf(Val x) { return x.dtype() == DType::F64 ? 0x1p-52 : 0x1p-23; }

Val filledLike(Val x, double value) { return broadcast(scalarOf(x.dtype(), value), x.sizes()); }

Val tableLike(Val x, ArrayRef<double> values) {
  return constant(Tensor::of<double>(values).cast(x.dtype()));
}

/// Runs `step` for n = 1, 2, ... until no element of the first value, which is the relative change
/// that the step made, is above rounding error. An element that is NaN holds nothing up.
Vals converge(Vals state, function_ref<Vals(Val, ArrayRef<Val>)> step) {
  state.push_back(scalarOf(state[0].dtype(), 1));
  auto isMoving = [](ArrayRef<Val> now) {
    Val moving = greater(abs(now[0]), epsilonOf(now[0]));
    return reduce(Combiner::Max, moving, range(moving.rank())) & less(now.back(), kMostIterations);
  };
  return whileLoop(state, isMoving, [&](ArrayRef<Val> now) {
    Vals next = step(now.back(), now);
    next.push_back(now.back() + 1);
    return next;
  });
}

/// first + a(1) / (b(1) + a(2) / (b(2) + ...)) by Lentz's method. `term` gives a(n) and b(n).
Val continuedFraction(Val first, function_ref<Vals(Val)> term) {
  auto nonzero = [](Val x) { return select(less(abs(x), 1e-30), 1e-30, x); };
  first = nonzero(first);
  Vals start = {filledLike(first, 1), first, first, filledLike(first, 0)};
  return converge(start, [&](Val n, ArrayRef<Val> now) -> Vals {
    Vals ab = term(n);
    Val c = nonzero(ab[1] + ab[0] / now[2]), d = 1 / nonzero(ab[1] + ab[0] * now[3]);
    Val factor = select(greater(abs(now[0]), epsilonOf(first)), c * d, 1);
    return {factor - 1, now[1] * factor, c, d};
  })[1];
}

/// P by its series where x < a + 1, and Q by its continued fraction elsewhere. Where one is not
/// used, it gets an argument for which it converges at once.
Val incompleteGamma(Val a, Val x, bool upper) {
  DType dtype = x.dtype();
  a = widened(a);
  x = widened(x);
  Val bySeries = less(x, a + 1), isValid = greater(a, 0) & greaterEqual(x, 0);

  Val small = select(bySeries & isValid, x, 0), ones = filledLike(small, 1);
  Val series = converge({ones, ones, ones}, [&](Val n, ArrayRef<Val> now) -> Vals {
    Val term = now[1] * small / (a + n), sum = now[2] + term;
    return {term / sum, term, sum};
  })[2];
  Val offset = select(bySeries | ~isValid, 1e9, x + 1 - a);
  Val fraction =
      continuedFraction(offset, [&](Val n) -> Vals { return {n * (a - n), offset + 2 * n}; });

  Val front = exp(a * log(x) - x - lgamma(a));
  Val part = select(bySeries, front * series / a, select(isInf(x), 0, front / fraction));
  Val result = upper ? select(bySeries, 1 - part, part) : select(bySeries, part, 1 - part);
  result = select(isValid, result, kNan);
  return cast(upper ? result : select(equal(x, 0), 0, result), dtype);
}

/// The derivative of P(a, x) by a, over x^a exp(-x) / gamma(a). It differentiates each step of the
/// series and of the continued fraction above.
Val gammaSlope(Val a, Val x) {
  Val bySeries = less(x, a + 1), isValid = greater(a, 0) & greaterEqual(x, 0);
  Val small = select(bySeries & isValid, x, 0), ones = filledLike(small, 1),
      none = filledLike(small, 0);
  Vals series = converge({ones, ones, none, ones, none}, [&](Val n, ArrayRef<Val> now) -> Vals {
    Val term = now[1] * small / (a + n), harmonic = now[2] + 1 / (a + n);
    return {term / now[3], term, harmonic, now[3] + term, now[4] - term * harmonic};
  });
  Val below = (series[3] * (log(x) - digamma(a + 1)) + series[4]) / a;

  // The fraction, its logarithm's derivative, and Lentz's c and d, each with that derivative too.
  Val offset = select(bySeries | ~isValid, 1e9, x + 1 - a), first = -1 / offset;
  Vals fraction = converge(
      {ones, offset, first, offset, first, none, none}, [&](Val n, ArrayRef<Val> now) -> Vals {
        Val top = n * (a - n), bottom = offset + 2 * n;
        Val c = bottom + top / now[3], d = 1 / (bottom + top * now[5]);
        Val cSlope = ((n - top * now[4]) / now[3] - 1) / c,
            dSlope = (1 - (n + top * now[6]) * now[5]) * d;
        Val isMoving = greater(now[0], epsilonOf(x)), change = select(isMoving, cSlope + dSlope, 0);
        Val factor = select(isMoving, c * d, 1);
        return {
            abs(factor - 1) + abs(change), now[1] * factor, now[2] + change, c, cSlope, d, dSlope};
      });
  Val above = (digamma(a) - log(x) + fraction[2]) / fraction[1];
  return select(equal(x, 0), 0, select(isValid, select(bySeries, below, above), kNan));
}

/// Zeta for q > 0: ten terms, and the Euler-Maclaurin formula for the rest.
Val zetaOfPositive(Val x, Val q) {
  constexpr int64_t kTerms = 10;
  // B(2k) / (2k)!
  constexpr double kBernoulli[] = {1. / 12,         -1. / 720,     1. / 30240,
                                   -1. / 1209600,   1. / 47900160, -691 / 1307674368e3,
                                   1. / 74724249600};
  Val bases = expandAxes(q, {-1}) + cast(iota(kTerms), q.dtype());
  Val head = reduce(Combiner::Sum, pow(bases, expandAxes(-x, {-1})), {-1});
  Val w = q + kTerms, rising = x / w, tail = w / (x - 1) + 0.5;
  for (auto [k, coefficient] : llvm::enumerate(kBernoulli)) {
    tail = tail + rising * coefficient;
    rising = rising * (x + (2 * k + 1)) * (x + (2 * k + 2)) / square(w);
  }
  Val power = pow(w, -x);
  return head + select(equal(power, 0), 0, power * tail);
}

/// (-1) ^ n for a whole number.
Val alternating(Val n) { return 1 - 2 * floorMod(n, 2); }

/// I(order, |x|) exp(-|x|). Up to 25 it is the mean of (x sin^2 t)^order exp(x (cos t - 1)) over
/// t in [0, pi], which 24 midpoints give to double precision. Beyond, it is Hankel's expansion.
Val scaledBessel(Val x, int order) {
  constexpr int kPoints = 24, kTerms = 14;
  SmallVector<double> exponents, weights, coefficients = {1};
  for (int i = 0; i < kPoints; ++i) {
    double t = std::numbers::pi * (i + 0.5) / kPoints;
    exponents.push_back(std::cos(t) - 1);
    weights.push_back(std::pow(std::sin(t), 2 * order) / kPoints);
  }
  for (int k = 1; k < kTerms; ++k)
    coefficients.push_back(coefficients.back() * (std::pow(2 * k - 1, 2) - 4 * order) / (8 * k));

  Val size = abs(widened(x)), each = expandAxes(size, {-1});
  auto weighted = [&](Val terms, ArrayRef<double> by) {
    return reduce(Combiner::Sum, terms * tableLike(size, by), {-1});
  };
  Val near = weighted(exp(each * tableLike(size, exponents)), weights);
  Val far = weighted(pow(each, -cast(iota(kTerms), size.dtype())), coefficients) *
            rsqrt(size * (2 * std::numbers::pi));
  return cast(select(less(size, 25), order ? near * size : near, far), x.dtype());
}

} // namespace

Val igamma(Val a, Val x) { return incompleteGamma(a, x, false); }
Val igammac(Val a, Val x) { return incompleteGamma(a, x, true); }

Val betainc(Val a, Val b, Val x) {
  DType dtype = x.dtype();
  a = widened(a);
  b = widened(b);
  x = widened(x);
  Val isValid = greater(a, 0) & greater(b, 0) & greaterEqual(x, 0) & lessEqual(x, 1);
  // The fraction converges quickly below the mean, and I(a, b, x) = 1 - I(b, a, 1 - x).
  Val mirrored = greater(x, (a + 1) / (a + b + 2));
  Val p = select(mirrored, b, a), q = select(mirrored, a, b);
  Val y = select(isValid, select(mirrored, 1 - x, x), 0);
  // Two of the usual terms are taken at a time, since an even one alone may change nothing.
  auto odd = [&](Val m) { return -(p + m) * (p + q + m) * y / ((p + 2 * m) * (p + 2 * m + 1)); };
  auto even = [&](Val m) { return m * (q - m) * y / ((p + 2 * m - 1) * (p + 2 * m)); };
  Val fraction = continuedFraction(1 - (p + q) * y / (p + 1), [&](Val m) -> Vals {
    return {-odd(m - 1) * even(m), 1 + even(m) + odd(m)};
  });
  // That is the odd part of 1 + d1 / (1 + d2 / ...), and has the same limit.
  Val front = exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b));
  Val part = front / (p * fraction);
  return cast(select(isValid, select(mirrored, 1 - part, part), kNan), dtype);
}

Val zeta(Val x, Val q) {
  DType dtype = x.dtype();
  x = widened(x);
  q = widened(q);
  // For q < 0 and whole x, the terms with negative bases are a difference of two more zetas.
  Val isPositive = greater(q, 0), fraction = q - floor(q), sign = alternating(x);
  Val result = zetaOfPositive(x, select(isPositive, q, fraction));
  Val negatives = sign * (zetaOfPositive(x, 1 - fraction) - zetaOfPositive(x, 1 - q));
  Val atPole = select(equal(sign, 1), kInfinity, scalarOf(x.dtype(), kNan));
  Val otherwise = select(equal(fraction, 0), atPole, result + negatives);
  result = select(isPositive, result, select(equal(x, floor(x)), otherwise, kNan));
  return cast(select(equal(x, 1), kInfinity, select(less(x, 1), kNan, result)), dtype);
}

Val polygamma(Val n, Val x) {
  Val order = widened(n), wide = widened(x);
  Val higher = -alternating(order) * exp(lgamma(order + 1)) * zeta(order + 1, wide);
  Val isValid = equal(order, floor(order)) & greaterEqual(order, 0);
  return cast(select(isValid, select(equal(order, 0), digamma(wide), higher), kNan), x.dtype());
}

Val besselI0e(Val x) { return scaledBessel(x, 0); }
Val besselI1e(Val x) { return sign(x) * scaledBessel(x, 1); }

Val igammaByShape(Val a, Val x) {
  Val shape = widened(a), at = widened(x);
  Val front = exp(shape * log(at) - at - lgamma(shape));
  return cast(select(equal(at, 0), 0, gammaSlope(shape, at) * front), x.dtype());
}

Val gammaSampleByShape(Val a, Val x) {
  return cast(-gammaSlope(widened(a), widened(x)) * widened(x), x.dtype());
}

Val truncatedNormalQuantile(Val p, Val low, Val high) {
  // Only the lower tail has probabilities that floats can tell apart.
  Val flips = greater(low, -high);
  Val far = select(flips, -high, low), near = select(flips, -low, high);
  auto below = [](Val z) { return erfc(z * -std::numbers::sqrt2 / 2) / 2; };
  Val inner = select(flips, 1 - p, p);
  Val x = normalQuantile(
      clamp(below(far) + inner * (below(near) - below(far)), 1e-37, 1 - epsilonOf(p)));
  // Where even those vanish, half the square has an exponential distribution of this rate.
  Val rate = 1 + 1 / square(near);
  Val least = exp((near - far) * (near + far) * rate / 2);
  Val tail =
      -sqrt(square(near) - 2 * log(looseMax(least + inner * (1 - least), epsilonOf(p) / 2)) / rate);
  x = looseMin(looseMax(select(less(near, -10), tail, x), far), near);
  return select(flips, -x, x);
}

Val normalQuantile(Val p) {
  // 2 p - 1 loses a small p. There, Newton's method solves log(Phi(-z)) = log(p) instead, with
  // Laplace's continued fraction for Mills' ratio Phi(-z) / phi(z).
  constexpr int kSteps = 4, kDepth = 20;
  Val wide = widened(p), target = log(wide) + std::log(2 * std::numbers::pi) / 2;
  Val z = sqrt(-2 * target);
  for (int step = 0; step < kSteps; ++step) {
    Val inverseRatio = z;
    for (int k = kDepth; k > 0; --k)
      inverseRatio = z + k / inverseRatio;
    z = z - (square(z) / 2 + log(inverseRatio) + target) / inverseRatio;
  }
  Val central = std::numbers::sqrt2 * erfInv(2 * wide - 1);
  return cast(select(greater(wide, 0) & less(wide, 1e-4), -z, central), p.dtype());
}

Val nextAfter(Val from, Val to) {
  LATHE_REQUIRE(isFloat(from.dtype()), "expected floats, but got {0}", typeText(from.spec()));
  DType word = integerType(bitWidth(from.dtype()), true);
  // Floats of one sign are ordered by magnitude as their bits are.
  Val bits = bitcast(from, word), least = scalarOf(word, 1);
  Val grows = equal(greater(to, from), greater(from, 0));
  Val offZero = select(less(to, 0), constant(Tensor::lowest(word)) + 1, least);
  Val next = select(equal(from, 0), offZero, select(grows, bits + 1, bits - 1));
  Val result = select(equal(from, to), to, bitcast(next, from.dtype()));
  return select(isNan(from) | isNan(to), kNan, result);
}

} // namespace lathe
