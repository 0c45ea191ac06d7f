// Each step masks whole matrices instead of slicing off what is done, so that shapes stay the same
// from step to step and one body serves both a loop and straight code.
#include "formulas/LinearAlgebra.h"

#include "formulas/Diagonals.h"

namespace lathe {
namespace {

constexpr int64_t kMostUnrolledSteps = 8;

Vals repeat(const Size &count, Vals state, function_ref<Vals(const Size &, ArrayRef<Val>)> step) {
  if (!count.isStatic() || count.value() > kMostUnrolledSteps)
    return forLoop(count, state, [&](Val k, ArrayRef<Val> now) { return step(Size(k), now); });
  for (int64_t k : range(count.value()))
    state = step(k, state);
  return state;
}

Val rowNumbers(Val a) { return iota(a.size(-2), 0, 2); }
Val columnNumbers(Val a) { return iota(a.size(-1), 1, 2); }
Val row(Val a, const Size &k) { return sliceAxis(a, -2, k, 1); }
Val column(Val a, const Size &k) { return sliceAxis(a, -1, k, 1); }

/// The shape of a vector of `length` for each matrix.
Sizes vectorsFor(Val a, const Size &length) {
  return a.sizes().sub(0, a.rank() - 1).with(a.rank() - 2, length);
}

/// Picks rows of each matrix, or elements of each vector, by `order` [..., m].
Val reordered(Val x, Val order) { return gather(x, order, order.rank() - 1, order.rank() - 1); }

Val exchanged(Val places, Val one, Val other) {
  return select(equal(places, one), other, select(equal(places, other), one, places));
}

/// (I - tau v v*) a, where v is 0 above row k, 1 in it, and `tail` below it.
Val reflected(Val a, Val tail, Val tau, const Size &k) {
  Val rows = rowNumbers(a);
  Val v = select(greater(rows, k.val()), tail, cast(equal(rows, k.val()), a.dtype()));
  return a - tau * v * reduce(Combiner::Sum, conjugate(v) * a, {-2}, true);
}

} // namespace

void requireMatrices(Val a) {
  LATHE_REQUIRE(a.rank() >= 2 && (isFloat(a.dtype()) || isComplex(a.dtype())),
                "expected matrices of floats or complex numbers, but got {0}", typeText(a.spec()));
}

void requireSquare(Val a) {
  requireMatrices(a);
  unify(a.dim(-2), a.dim(-1), "the sides of a square matrix");
}

Val realPart(Val x) { return isComplex(x.dtype()) ? real(x) : x; }

Val divideByReal(Val x, Val divisor) {
  return isComplex(x.dtype()) ? makeComplex(real(x) / divisor, imag(x) / divisor) : x / divisor;
}

Val unitOf(Val x, IntsRef axes) {
  Val greatest = reduce(Combiner::Max, abs(x), axes, true);
  // Runtimes may flush subnormal numbers to zero.
  double least = greatest.dtype() == DType::F64 ? 0x1p-1022 : 0x1p-126;
  return select(less(greatest, least), 1, greatest);
}

Val conjugate(Val x) { return isComplex(x.dtype()) ? conj(x) : x; }

Val adjoint(Val a) { return conjugate(moveAxis(a, -1, -2)); }

Val identityMatrix(DType dtype, const Size &rows, const Size &columns) {
  return cast(equal(iota(rows, 0, 2), iota(columns, 1, 2)), dtype);
}

Val triangle(Val a, bool lower) {
  Val rows = rowNumbers(a), columns = columnNumbers(a);
  return select(lower ? greaterEqual(rows, columns) : lessEqual(rows, columns), a, 0);
}

Val triangularSolve(Val a, Val b, bool lower, bool unitDiagonal) {
  requireSquare(a);
  requireMatrices(b);
  unify(a.dim(-1), b.dim(-2), "the rows of a system of equations");
  if (!llvm::equal(ArrayRef(a.dims()).drop_back(2), ArrayRef(b.dims()).drop_back(2)))
    b = b + zeros(b.dtype(), a.sizes().with(a.rank() - 1, 1));
  Size n = a.size(-1);
  Val rows = rowNumbers(a);
  return repeat(n, b, [&](const Size &step, ArrayRef<Val> state) {
    Size k = lower ? step : n - 1 - step;
    Val x = state[0], factors = column(a, k);
    Val solved = unitDiagonal ? row(x, k) : row(x, k) / row(factors, k);
    Val pending = lower ? greater(rows, k.val()) : less(rows, k.val());
    return select(pending, x - factors * solved, select(equal(rows, k.val()), solved, x));
  })[0];
}

Val cholesky(Val a) {
  requireSquare(a);
  Val columns = columnNumbers(a);
  Vals factor = repeat(a.size(-1), a, [&](const Size &k, ArrayRef<Val> state) {
    Val rest = state[0], next = column(rest, k);
    next = next / cast(sqrt(realPart(row(next, k))), a.dtype());
    return select(greater(columns, k.val()), rest - next * adjoint(next),
                  select(equal(columns, k.val()), next, rest));
  });
  return triangle(factor[0], true);
}

LuFactors luFactors(Val a) {
  requireMatrices(a);
  Size m = a.size(-2), steps = smaller(m, a.size(-1));
  Val rows = rowNumbers(a), columns = columnNumbers(a), places = iota(m);
  Vals start = {a, zeros(DType::I32, vectorsFor(a, steps)), broadcast(places, vectorsFor(a, m))};
  Vals end = repeat(steps, start, [&](const Size &k, ArrayRef<Val> state) -> Vals {
    Val at = k.val();
    Val candidates = select(greaterEqual(rows, at), abs(column(state[0], k)), -1);
    Val best = max(argReduce(Combiner::Max, candidates, -2), at);
    Val order = exchanged(places, at, best);
    Val rest = reordered(state[0], order);
    Val below = column(rest, k), pivot = row(below, k);
    Val factors = below / select(equal(pivot, 0), 1, pivot);
    Val eliminated = select(equal(columns, at), factors, rest - factors * row(rest, k));
    return {select(greater(rows, at) & greaterEqual(columns, at), eliminated, rest),
            select(equal(iota(steps), at), best, state[1]), reordered(state[2], order)};
  });
  return {end[0], end[1], end[2]};
}

Val linearSolve(Val a, Val b) {
  requireSquare(a);
  LATHE_REQUIRE(a.rank() == b.rank(), "cannot solve {0} for {1}", typeText(a.spec()),
                typeText(b.spec()));
  unify(a.dim(-1), b.dim(-2), "the rows of a system of equations");
  LuFactors lu = luFactors(a);
  Val halfway = triangularSolve(lu.packed, reordered(b, lu.permutation), true, true);
  return triangularSolve(lu.packed, halfway, false);
}

QrFactors qrFactors(Val a) {
  requireMatrices(a);
  Size steps = smaller(a.size(-2), a.size(-1));
  Val rows = rowNumbers(a), columns = columnNumbers(a);
  Vals start = {a, zeros(a.dtype(), vectorsFor(a, steps))};
  Vals end = repeat(steps, start, [&](const Size &k, ArrayRef<Val> state) -> Vals {
    Val at = k.val(), rest = state[0], x = select(less(rows, at), 0, column(rest, k));
    x = divideByReal(x, unitOf(x, {-2}));
    Val alpha = row(x, k);
    Val below = reduce(Combiner::Sum, select(greater(rows, at), square(abs(x)), 0), {-2}, true);
    Val length = sqrt(square(abs(alpha)) + below);
    Val beta = cast(select(less(realPart(alpha), 0), length, -length), a.dtype());
    Val isDone = equal(below, 0) & equal(alpha, conjugate(alpha));
    Val tau = select(isDone, 0, (beta - alpha) / beta);
    Val tail = select(isDone, 0, x / (alpha - beta));
    Val next = select(greater(rows, at) & equal(columns, at), tail,
                      reflected(rest, tail, conjugate(tau), k));
    return {select(less(columns, at), rest, next),
            select(equal(iota(steps), at), squeeze(tau, {-1}), state[1])};
  });
  return {end[0], end[1]};
}

Val householderProduct(const QrFactors &factors, const Size &columns) {
  Val a = factors.packed, taus = expandAxes(factors.taus, {-1});
  requireMatrices(a);
  Size count = taus.size(-2);
  Val start = broadcast(identityMatrix(a.dtype(), a.size(-2), columns),
                        a.sizes().with(a.rank() - 1, columns));
  return repeat(count, start, [&](const Size &step, ArrayRef<Val> state) {
    Size k = count - 1 - step;
    return reflected(state[0], column(a, k), row(taus, k), k);
  })[0];
}

TridiagonalSolution tridiagonalSolve(Val below, Val main, Val above, Val b) {
  requireMatrices(b);
  Size n = b.size(-2), width = b.size(-1);
  auto band = [&](Val x) { return broadcast(expandAxes(x, {-1}), b.sizes().with(-1, 1)); };
  // An equation is three coefficients, from the column that is to be cleared, and its right side.
  Val equations = concat(
      {band(below), band(main), band(select(equal(iota(n), (n - 1).val()), 0, above)), b}, -1);
  auto shifted = [&](Val equation) {
    return concat(
        {padAxis(sliceAxis(equation, -1, 1, 2), -1, 0, 1), sliceAxis(equation, -1, 3, width)}, -1);
  };
  auto withRow = [](Val x, const Size &k, Val next) {
    return updateSlice(x, next, Sizes(Ints(x.rank())).with(x.rank() - 2, k));
  };
  Val later = padAxis(equations, -2, 0, 1);
  Val upper = repeat(n, {zeros(b.dtype(), equations.sizes()), shifted(row(later, 0))},
                     [&](const Size &k, ArrayRef<Val> state) -> Vals {
                       Val held = state[1], next = row(later, k + 1);
                       Val swaps = greater(abs(column(next, 0)), abs(column(held, 0)));
                       Val pivot = select(swaps, next, held), other = select(swaps, held, next);
                       Val factor = column(other, 0) /
                                    select(equal(column(pivot, 0), 0), 1, column(pivot, 0));
                       return {withRow(state[0], k, pivot), shifted(other - factor * pivot)};
                     })[0];
  Val none = zeros(b.dtype(), b.sizes().with(b.rank() - 2, 1));
  Val x = repeat(n, {zeros(b.dtype(), b.sizes()), none, none},
                 [&](const Size &step, ArrayRef<Val> state) -> Vals {
                   Size k = n - 1 - step;
                   Val equation = row(upper, k);
                   Val solved = (sliceAxis(equation, -1, 3, width) -
                                 column(equation, 1) * state[1] - column(equation, 2) * state[2]) /
                                column(equation, 0);
                   return {withRow(state[0], k, solved), solved, state[1]};
                 })[0];
  return {x, squeeze(column(upper, 0), {-1})};
}

Val tridiagonalProduct(Val below, Val main, Val above, Val b) {
  requireMatrices(b);
  Size n = b.size(-2);
  Val rows = padAxis(b, -2, 1, 1);
  auto term = [&](Val band, const Size &unread, int64_t first) {
    return expandAxes(select(equal(iota(n), unread.val()), 0, band), {-1}) *
           sliceAxis(rows, -2, first, n);
  };
  return term(below, 0, 0) + expandAxes(main, {-1}) * b + term(above, n - 1, 2);
}

Val permutationOfSwaps(Val swaps, const Size &length) {
  Val places = iota(length), start = broadcast(places, swaps.sizes().with(-1, length));
  return repeat(swaps.size(-1), start, [&](const Size &k, ArrayRef<Val> state) {
    return reordered(state[0], exchanged(places, k.val(), sliceAxis(swaps, -1, k, 1)));
  })[0];
}

Val signedPivots(Val a) {
  requireSquare(a);
  LuFactors lu = luFactors(a);
  Val pivots = diagonal(lu.packed);
  return select(equal(lu.swaps, iota(a.size(-1))), pivots, -pivots);
}

} // namespace lathe
