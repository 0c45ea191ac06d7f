// Diagonals, bands and factorizations.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"

namespace lathe::tf {
namespace {

Sizes batchOf(Val a, int64_t innerAxes = 2) { return a.sizes().sub(0, a.rank() - innerAxes); }

/// The diagonals from `high` down to `low`, packed as rows of one length. Diagonal d holds the
/// elements whose column is their row plus d.
struct Band {
  /// The first version of each op has no operand `k`, and the second no `align`.
  Band(const Node &n, int64_t operand) {
    if (operand < n.numOperands()) {
      Ints k = n.intsOperand(operand);
      LATHE_REQUIRE(!k.empty() && k.size() <= 2 && k.front() <= k.back(),
                    "k must be a diagonal, or the lowest and the highest of a band");
      low = k.front();
      high = k.back();
    }
    alignment = n.choice("align", {"LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"},
                         n.kind().ends_with("V3") ? "RIGHT_LEFT" : "LEFT_LEFT");
  }

  int64_t count() const { return high - low + 1; }
  int64_t packedRank() const { return count() > 1 ? 2 : 1; }
  Size longest(const Size &rows, const Size &columns) const {
    return smaller(rows + smaller(high, 0), columns - larger(low, 0));
  }
  /// How far into its packed row each of the diagonals `d` starts.
  Val offsets(Val d, const Size &rows, const Size &columns) const {
    Val slack =
        longest(rows, columns).val() - min(rows.val() + min(d, 0), columns.val() - max(d, 0));
    return slack * select(greater(d, 0), Size(alignment / 2).val(), alignment % 2);
  }

  int64_t low = 0, high = 0, alignment;
};

Val diagonalsOf(const Node &n) {
  Band band(n, 1);
  Val a = n[0];
  Size rows = a.size(-2), columns = a.size(-1), length = band.longest(rows, columns);
  Val d = band.count() > 1 ? band.high - iota(band.count(), 0, 2) : Size(band.high).val();
  Val along = iota(length) - band.offsets(d, rows, columns);
  Val i = along - min(d, 0), j = along + max(d, 0);
  Val flat = reshape(a, join(batchOf(a), Sizes{rows * columns}));
  if (band.count() == 1)
    return gather(flat, i * columns.val() + j, -1);
  Val isInside = greaterEqual(along, 0) & less(i, rows.val()) & less(j, columns.val());
  return select(isInside, gather(flat, select(isInside, i * columns.val() + j, 0), -1), n[2]);
}

Val withDiagonals(const Band &band, Val packed, const Size &rows, const Size &columns,
                  const Operand &elsewhere) {
  Size length = packed.size(-1);
  unify(length.dim(), band.longest(rows, columns).dim(), "the length of a diagonal");
  Val i = iota(rows, 0, 2), j = iota(columns), d = j - i;
  if (band.count() == 1 && band.low == 0 && rows == length)
    return select(equal(i, j), expandAxes(packed, {-1}), elsewhere);
  Val isInside = greaterEqual(d, band.low) & lessEqual(d, band.high);
  Val places = (band.high - d) * length.val() + min(i, j) + band.offsets(d, rows, columns);
  Val flat =
      reshape(packed, join(batchOf(packed, band.packedRank()), Sizes{length * band.count()}));
  return select(isInside, gather(flat, select(isInside, places, 0), -1), elsewhere);
}

/// A size of -1 is the least that fits, or if both are, the least that makes a square.
Val fromDiagonals(const Node &n) {
  Band band(n, 1);
  Size length = n[0].size(-1);
  if (n.numOperands() == 1)
    return withDiagonals(band, n[0], length, length, 0);
  Size rows(n[2]), leastRows = length - smaller(band.high, 0);
  Size columns(n[3]), leastColumns = length + larger(band.low, 0),
                      side = larger(leastRows, leastColumns);
  if (rows == -1 && columns == -1)
    return withDiagonals(band, n[0], side, side, n[4]);
  auto chosen = [&](const Size &given, const Size &least) {
    if (given.isStatic() && given.value() >= 0)
      return given;
    Val isSquare = less(larger(rows, columns).val(), 0);
    return Size(select(isSquare, side.val(), larger(given, least).val()));
  };
  return withDiagonals(band, n[0], chosen(rows, leastRows), chosen(columns, leastColumns), n[4]);
}

Val diagonalsSet(const Node &n) {
  return withDiagonals(Band(n, 2), n[1], n[0].size(-2), n[0].size(-1), n[0]);
}

Val diagonalTensor(const Node &n) {
  Val flat = flatten(n[0]);
  Size count = flat.size(0);
  return reshape(select(equal(iota(count, 0, 2), iota(count)), flat, 0),
                 join(n[0].sizes(), n[0].sizes()));
}

/// The main diagonal of square matrices.
Val diagonal(Val a) {
  Size n = a.size(-1);
  return gather(reshape(a, join(batchOf(a), Sizes{n * n})), iota(n) * (n + 1).val(), -1);
}

Val tensorDiagonal(const Node &n) {
  Sizes half = n[0].sizes().sub(0, n[0].rank() / 2);
  return reshape(diagonal(reshape(n[0], {half.product(), half.product()})), half);
}

/// A negative width keeps the whole triangle.
Val bandPart(const Node &n) {
  Val d = iota(n[0].size(-1)) - iota(n[0].size(-2), 0, 2);
  auto within = [](Val distance, Val width) {
    return less(width, 0) | lessEqual(cast(distance, width.dtype()), width);
  };
  return select(within(-d, n[1]) & within(d, n[2]), n[0], 0);
}

Val maybeAdjoint(const Node &n) { return n.flag("adjoint") ? adjoint(n[0]) : n[0]; }

Val inverse(const Node &n) {
  Val a = maybeAdjoint(n);
  return linearSolve(a, broadcast(identityMatrix(a.dtype(), a.size(-1), a.size(-1)), a.sizes()));
}

/// Numbers whose product is the determinant: the pivots, negated where rows were exchanged.
Val signedPivots(Val a) {
  unify(a.dim(-2), a.dim(-1), "the sides of a square matrix");
  LuFactors lu = luFactors(a);
  Val pivots = diagonal(lu.packed);
  return select(equal(lu.swaps, iota(a.size(-1))), pivots, -pivots);
}

Vals logDeterminant(const Node &n) {
  Val pivots = signedPivots(n[0]);
  return {reduce(Combiner::Prod, sign(pivots), {-1}),
          cast(reduce(Combiner::Sum, log(abs(pivots)), {-1}), pivots.dtype())};
}

Val triangularSolution(const Node &n) {
  return triangularSolve(maybeAdjoint(n), n[1], n.flag("lower", true) != n.flag("adjoint"));
}

/// By the normal equations, of whichever side is shorter.
Val leastSquares(const Node &n) {
  LATHE_REQUIRE(n.flag("fast", true), "only fast=True is supported");
  Val a = n[0], b = n[1];
  auto solved = [&](Val gram, Val right) {
    Val ridge = cast(n[2], a.dtype()) * identityMatrix(a.dtype(), gram.size(-1), gram.size(-1));
    Val factor = cholesky(gram + ridge);
    return triangularSolve(adjoint(factor), triangularSolve(factor, right, true), false);
  };
  return ifElse(
      greaterEqual(a.size(-2).val(), a.size(-1).val()),
      [&] { return solved(matmul(adjoint(a), a), matmul(adjoint(a), b)); },
      [&] { return matmul(adjoint(a), solved(matmul(a, adjoint(a)), b)); })[0];
}

Vals qr(const Node &n) {
  Size kept = n.flag("full_matrices") ? n[0].size(-2) : smaller(n[0].size(-2), n[0].size(-1));
  QrFactors factors = qrFactors(n[0]);
  return {householderProduct(factors, kept),
          triangle(sliceAxis(factors.packed, -2, 0, kept), false)};
}

Vals lu(const Node &n) {
  LuFactors factors = luFactors(n[0]);
  return {factors.packed, cast(factors.permutation, n.resultType(1))};
}

} // namespace

Rows matrixRows() {
  return {
      {"Diag", diagonalTensor},
      {"DiagPart", tensorDiagonal},
      {"MatrixDiag MatrixDiagV2 MatrixDiagV3", fromDiagonals},
      {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonalsOf},
      {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", diagonalsSet},
      {"MatrixBandPart", bandPart},
      {"MatrixInverse", inverse},
      {"MatrixDeterminant",
       [](const Node &n) { return reduce(Combiner::Prod, signedPivots(n[0]), {-1}); }},
      {"LogMatrixDeterminant", logDeterminant},
      {"MatrixSolve", [](const Node &n) { return linearSolve(maybeAdjoint(n), n[1]); }},
      {"MatrixTriangularSolve", triangularSolution},
      {"MatrixSolveLs", leastSquares},
      {"Cholesky", [](const Node &n) { return cholesky(n[0]); }},
      {"Qr", qr},
      {"Lu", lu},
  };
}

} // namespace lathe::tf
