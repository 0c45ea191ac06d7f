// Diagonals, bands and factorizations.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Diagonals.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/Spectral.h"

namespace lathe::tf {
namespace {

/// The first version of each op has no operand `k`, and the second no `align`.
Band bandOf(const Node &n, int64_t operand) {
  Ints k = operand < n.numOperands() ? n.intsOperand(operand) : Ints{0};
  LATHE_REQUIRE(!k.empty() && k.size() <= 2 && k.front() <= k.back(),
                "k must be a diagonal, or the lowest and the highest of a band");
  int64_t alignment = n.choice("align", {"LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"},
                               n.kind().ends_with("V3") ? "RIGHT_LEFT" : "LEFT_LEFT");
  return {k.front(), k.back(), alignment / 2 == 1, alignment % 2 == 1};
}

Val diagonalsOf(const Node &n) {
  return bandOf(n, 1).read(n[0], n.numOperands() > 2 ? Operand(n[2]) : 0);
}

/// A size of -1 is the least that fits, or if both are, the least that makes a square.
Val fromDiagonals(const Node &n) {
  Band band = bandOf(n, 1);
  Size length = n[0].size(-1);
  if (n.numOperands() == 1)
    return band.write(n[0], length, length, 0);
  Size rows(n[2]), leastRows = length - smaller(band.high, 0);
  Size columns(n[3]), leastColumns = length + larger(band.low, 0),
                      side = larger(leastRows, leastColumns);
  if (rows == -1 && columns == -1)
    return band.write(n[0], side, side, n[4]);
  auto chosen = [&](const Size &given, const Size &least) {
    if (given.isStatic() && given.value() >= 0)
      return given;
    Val isSquare = less(larger(rows, columns).val(), 0);
    return Size(select(isSquare, side.val(), larger(given, least).val()));
  };
  return band.write(n[0], chosen(rows, leastRows), chosen(columns, leastColumns), n[4]);
}

Val diagonalsSet(const Node &n) {
  return bandOf(n, 2).write(n[1], n[0].size(-2), n[0].size(-1), n[0]);
}

Val diagonalTensor(const Node &n) {
  Val flat = flatten(n[0]);
  Size count = flat.size(0);
  return reshape(select(equal(iota(count, 0, 2), iota(count)), flat, 0),
                 join(n[0].sizes(), n[0].sizes()));
}

Val tensorDiagonal(const Node &n) {
  Sizes half = n[0].sizes().sub(0, n[0].rank() / 2);
  return reshape(diagonal(reshape(n[0], {half.product(), half.product()})), half);
}

Val maybeAdjoint(const Node &n) { return n.flag("adjoint") ? adjoint(n[0]) : n[0]; }

Val inverse(const Node &n) {
  Val a = maybeAdjoint(n);
  return linearSolve(a, broadcast(identityMatrix(a.dtype(), a.size(-1), a.size(-1)), a.sizes()));
}

Vals logDeterminant(const Node &n) {
  Val pivots = signedPivots(n[0]);
  return {reduce(Combiner::Prod, sign(pivots), {-1}),
          cast(reduce(Combiner::Sum, log(abs(pivots)), {-1}), pivots.dtype())};
}

Val triangularSolution(const Node &n) {
  return triangularSolve(maybeAdjoint(n), n[1], n.flag("lower", true) != n.flag("adjoint"));
}

/// The fast way is by the normal equations, of whichever side is shorter. The other gives the
/// shortest solution whatever the rank, and takes no regularizer.
Val leastSquares(const Node &n) {
  Val a = n[0], b = n[1];
  if (!n.flag("fast", true)) {
    Val side = cast(smaller(a.size(-2), a.size(-1)).val(), DType::F32);
    return matmul(pseudoInverse(a, side * roundingOf(a.dtype())), b);
  }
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

/// The values have the matrix's type, and vectors that are not asked for are empty.
Vals decomposition(Val values, Vals vectors, bool hasVectors) {
  DType dtype = vectors[0].dtype();
  if (!hasVectors)
    llvm::fill(vectors, zeros(dtype, {0}));
  vectors.insert(vectors.begin(), cast(values, dtype));
  return vectors;
}

Vals eigen(const Node &n) {
  auto [values, vectors] = hermitianEigen(n[0], n.flag("lower", true));
  return decomposition(values, vectors, n.flag("compute_v", true));
}

Vals svd(const Node &n) {
  auto [values, u, v] = singularSystem(n[0], n.flag("full_matrices", n.kind() == "XlaSvd"));
  return decomposition(values, {u, v}, n.flag("compute_uv", true));
}

/// A singular matrix gives NaN.
Val tridiagonalSolution(const Node &n) {
  LATHE_REQUIRE(!n.flag("perturb_singular"), "perturb_singular=True is not supported");
  auto [x, pivots] =
      tridiagonalSolve(pickAt(n[0], -2, 2), pickAt(n[0], -2, 1), pickAt(n[0], -2, 0), n[1]);
  return select(expandAxes(reduce(Combiner::Max, equal(pivots, 0), {-1}), {-2, -1}), std::nan(""),
                x);
}

Val timesTridiagonal(const Node &n) {
  return tridiagonalProduct(squeeze(n[2], {-2}), squeeze(n[1], {-2}), squeeze(n[0], {-2}), n[3]);
}

} // namespace

Rows matrixRows() {
  return {
      {"Diag", diagonalTensor},
      {"DiagPart", tensorDiagonal},
      {"MatrixDiag MatrixDiagV2 MatrixDiagV3", fromDiagonals},
      {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonalsOf},
      {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", diagonalsSet},
      {"MatrixBandPart", [](const Node &n) { return bandPart(n[0], n[1], n[2]); }},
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
      {"SelfAdjointEigV2 XlaSelfAdjointEig", eigen},
      {"Svd XlaSvd", svd},
      {"TridiagonalSolve", tridiagonalSolution},
      {"TridiagonalMatMul", timesTridiagonal},
  };
}

} // namespace lathe::tf
