// Jacobi's method. Round r of a sweep rotates each row i with row r - i modulo n, all at once, so
// that n rounds meet every pair (Luk and Park's modulus ordering).
#include "formulas/Spectral.h"

#include "formulas/Diagonals.h"
#include "formulas/LinearAlgebra.h"
#include "ir/dialect/Program.h"

namespace lathe {
namespace {

/// Convergence is quadratic, and takes about 10.
constexpr int64_t kMostSweeps = 60;

Val widened(Val a) { return bitWidth(a.dtype()) < 32 ? cast(a, DType::F32) : a; }
Val sumOfRows(Val x) { return reduce(Combiner::Sum, x, {-1}, true); }
Val squaredMagnitude(Val x) { return realPart(x * conjugate(x)); }

Val identityLike(Val a) {
  return broadcast(identityMatrix(a.dtype(), a.size(-1), a.size(-1)), a.sizes());
}

/// The rotations of one round. All that it takes and holds for each row is [..., n, 1].
class Rotations {
public:
  /// Those that make a Hermitian matrix zero where a row meets its partner, given that element and
  /// the diagonal.
  Rotations(Val partners, Val own, Val across) : partners(partners) {
    Val rows = iota(own.size(-2), 0, 2), others = expandAxes(partners, {1});
    // Both rows of a pair must see one number, or their rotation would not be orthogonal.
    Val isFirst = less(rows, others);
    across = select(isFirst, across, conjugate(ofPartners(across)));
    Val size = abs(across), root = sqrt(abs(own)), gap = (own - ofPartners(own)) * 0.5;
    double rounding = roundingOf(own.dtype());
    // Products of numbers below the last term underflow.
    Val noise = root * ofPartners(root) * rounding + std::pow(rounding, 4);
    size = select(equal(rows, others), 0, size);
    areLarge = reduce(Combiner::Max, greater(size, noise * 16), range(own.rank()));

    Val unit = max(abs(gap), size);
    Val length = abs(gap) + unit * sqrt(square(gap / unit) + square(size / unit));
    Val isGreater = greater(gap, 0) | (equal(gap, 0) & isFirst);
    Val tangent =
        select(greater(size, noise), divideByReal(across, select(isGreater, length, -length)), 0);
    Val secant = sqrt(1 + squaredMagnitude(tangent));
    sine = divideByReal(tangent, secant);
    versine = cast(squaredMagnitude(tangent) / (secant * (secant + 1)), across.dtype());
  }

  /// As a correction, since a cosine that rounds to 1 would lengthen the rows in every round.
  Val operator()(Val x) const { return x + (sine * ofPartners(x) - versine * x); }

  /// Whether any is well above rounding error.
  Val areLarge;

private:
  Val ofPartners(Val x) const { return gather(x, partners, -2); }

  Val partners, sine, versine;
};

/// Gives the next matrix of a round, and its rotations.
using Round = function_ref<std::pair<Val, Rotations>(Val a, Val partners)>;

/// What the rounds leave of the square `a`, and the product of their rotations.
Vals sweep(Val a, Round round) {
  Size n = a.size(-1);
  auto goesOn = [](ArrayRef<Val> now) { return now[2] & less(now[3], kMostSweeps); };
  Vals start = {a, identityLike(a), scalarOf(DType::Bool, true), scalarOf(DType::I32, 0)};
  return whileLoop(start, goesOn, [&](ArrayRef<Val> before) {
    Vals after = forLoop(n, {before[0], before[1], scalarOf(DType::Bool, false)},
                         [&](Val r, ArrayRef<Val> now) -> Vals {
                           Val partners = r - iota(n);
                           partners = select(less(partners, 0), partners + n.val(), partners);
                           auto [next, rotate] = round(now[0], partners);
                           return {next, rotate(now[1]), now[2] | rotate.areLarge};
                         });
    after.push_back(before[3] + 1);
    return after;
  });
}

/// Each of [..., n, 1] in the order of its values, and their places.
Vals ordered(Val values, bool descending) { return sort(squeeze(values, {-1}), -1, descending); }

Val rowsAt(Val x, Val order) { return gather(x, order, x.rank() - 2, x.rank() - 2); }

Val phaseOf(Val x) { return select(equal(x, 0), 1, divideByReal(x, abs(x))); }

/// For each column, the factor that makes its first large element real and positive. The greatest
/// element would not do, as rounding decides between equal ones.
Val standardPhases(Val vectors) {
  assume(Emitter::current().builder.getInsertionBlock()->getParentOp(),
         "eigenvectors and singular vectors may have other signs or phases than in the source, and "
         "another basis where values repeat");
  Val sizes = abs(vectors);
  Val isLarge = greater(sizes, reduce(Combiner::Max, sizes, {-2}, true) * 0.61);
  Val rows = iota(vectors.size(-2), 0, 2), last = (vectors.size(-2) - 1).val();
  Val isFirst = equal(rows, reduce(Combiner::Min, select(isLarge, rows, last), {-2}, true));
  return conjugate(phaseOf(reduce(Combiner::Sum, select(isFirst, vectors, 0), {-2}, true)));
}

/// a = q r, and rotations z make the rows of r orthogonal, so that z r = diag(values) v*. Rows that
/// are zero have no direction, so v comes from a second QR factorization.
Vals singularSystemOfTall(Val a, bool full) {
  Size m = a.size(-2), n = a.size(-1);
  Val unit = unitOf(a, {-2, -1});
  QrFactors outer = qrFactors(divideByReal(a, unit));
  Vals end = sweep(triangle(sliceAxis(outer.packed, -2, 0, n), false), [](Val r, Val partners) {
    Rotations rotate(partners, sumOfRows(squaredMagnitude(r)),
                     sumOfRows(r * conjugate(gather(r, partners, -2))));
    return std::pair(rotate(r), rotate);
  });
  Val rowUnits = unitOf(end[0], {-1});
  Vals values = ordered(
      sqrt(sumOfRows(squaredMagnitude(divideByReal(end[0], rowUnits)))) * rowUnits * unit, true);

  QrFactors inner = qrFactors(adjoint(rowsAt(end[0], values[1])));
  Val v = householderProduct(inner, n), phases = standardPhases(v);
  Val turns = phases * conjugate(phaseOf(expandAxes(diagonal(inner.packed), {-2})));
  Val q = householderProduct(outer, full ? m : n);
  Val u = matmul(sliceAxis(q, -1, 0, n), adjoint(rowsAt(end[1], values[1])) * turns);
  return {values[0], full ? concat({u, sliceAxis(q, -1, n, m - n)}, -1) : u, v * phases};
}

/// Results computed from `widened(a)`, in the precision of `a`.
Val narrowed(Val x, Val a) { return bitWidth(a.dtype()) < 32 ? cast(x, a.dtype()) : x; }

} // namespace

double roundingOf(DType dtype) {
  return dtype == DType::F64 || dtype == DType::C128 ? 0x1p-52 : 0x1p-23;
}

Eigensystem hermitianEigen(Val a, bool lower, bool sorted) {
  requireSquare(a);
  Val rows = iota(a.size(-1), 0, 2), columns = iota(a.size(-1)), whole = widened(a);
  whole = select(lower ? greater(rows, columns) : less(rows, columns), whole, adjoint(whole));
  auto diagonalOf = [](Val x) { return expandAxes(diagonal(realPart(x)), {-1}); };
  Val unit = unitOf(whole, {-2, -1});
  Vals end = sweep(divideByReal(whole, unit), [&](Val x, Val partners) {
    Val isPair = equal(expandAxes(partners, {1}), columns) & notEqual(rows, columns);
    Rotations rotate(partners, diagonalOf(x), sumOfRows(select(isPair, x, 0)));
    return std::pair(select(isPair, 0, rotate(adjoint(rotate(x)))), rotate);
  });
  Val values = diagonalOf(end[0]) * unit;
  Vals order = sorted ? ordered(values, false) : Vals(squeeze(values, {-1}));
  Val vectors = adjoint(sorted ? rowsAt(end[1], order[1]) : end[1]);
  // A matrix that is not finite rotates nothing, and must not seem to have the identity's vectors.
  vectors = divideByReal(vectors * standardPhases(vectors), select(isFinite(unit), 1, unit - unit));
  return {narrowed(order[0], a), narrowed(vectors, a)};
}

SingularSystem singularSystem(Val a, bool full) {
  requireMatrices(a);
  Vals parts = ifElse(
      greaterEqual(a.size(-2).val(), a.size(-1).val()),
      [&] { return singularSystemOfTall(widened(a), full); },
      [&] {
        Vals flipped = singularSystemOfTall(adjoint(widened(a)), full);
        return Vals{flipped[0], flipped[2], flipped[1]};
      });
  return {narrowed(parts[0], a), narrowed(parts[1], a), narrowed(parts[2], a)};
}

Val pseudoInverse(Val a, Val cutoff) {
  auto [values, u, v] = singularSystem(widened(a));
  Val least = cast(cutoff, values.dtype()) * reduce(Combiner::Max, values, {-1}, true);
  Val inverses = select(lessEqual(values, least), 0, 1 / values);
  return narrowed(matmul(v * cast(expandAxes(inverses, {-2}), v.dtype()), adjoint(u)), a);
}

} // namespace lathe
