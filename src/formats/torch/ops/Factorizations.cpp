// Factorizations of matrices, and what is solved with them.
#include "formats/torch/ops/Rows.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/Spectral.h"

namespace lathe::torch {
namespace {

Val identityLike(Val a) {
  return broadcast(identityMatrix(a.dtype(), a.size(-1), a.size(-1)), a.sizes());
}

Val inverse(const Node &n) { return linearSolve(n[0], identityLike(n[0])); }

Val solved(const Node &n) {
  Val a = n[0], b = n[1];
  LATHE_REQUIRE(n.flag("left"), "only A X = B is supported");
  bool isVector = b.rank() == 1 || (b.rank() == a.rank() - 1 && b.shape() == a.shape().drop_back());
  b = isVector ? expandAxes(b, -1) : b;
  Sizes batch = (sliceAxis(a, -1, 0, 1) + sliceAxis(b, -1, 0, 1)).sizes();
  batch.pop_back();
  Val y = linearSolve(broadcast(a, join(batch, Sizes{a.size(-1)})),
                      broadcast(b, join(batch, Sizes{b.size(-1)})));
  return isVector ? squeeze(y, -1) : y;
}

Val factor(const Node &n) {
  return n.flag("upper") ? adjoint(cholesky(adjoint(n[0]))) : cholesky(n[0]);
}

Vals signAndLogarithm(const Node &n) {
  Val pivots = signedPivots(n[0]);
  return {reduce(Combiner::Prod, sign(pivots), -1), reduce(Combiner::Sum, log(abs(pivots)), -1)};
}

Vals singular(const Node &n) {
  n.passOver({"driver"});
  bool isOld = n.call.op == "svd";
  SingularSystem system = singularSystem(n[0], isOld ? !n.flag("some") : n.flag("full_matrices"));
  if (n.call.op == "linalg_svdvals")
    return system.values;
  LATHE_REQUIRE(!n.has("compute_uv") || n.flag("compute_uv") || (!n.wants(0) && !n.wants(2)),
                "it gives vectors that it was told not to compute");
  return {system.u, system.values, isOld ? system.v : adjoint(system.v)};
}

Vals eigen(const Node &n) {
  n.passOver({"compute_v"});
  auto [values, vectors] = hermitianEigen(n[0], n.text("UPLO").equals_insensitive("L"));
  return n.call.op == "linalg_eigvalsh" ? Vals(values) : Vals{values, vectors};
}

Vals orthogonal(const Node &n) {
  Val a = n[0];
  QrFactors factors = qrFactors(a);
  int64_t mode = n.choice("mode", {"reduced", "complete", "r"});
  Size columns = mode == 1 ? a.size(-2) : smaller(a.size(-2), a.size(-1));
  return {mode == 2 ? zeros(a.dtype(), {0}) : householderProduct(factors, columns),
          sliceAxis(triangle(factors.packed, false), -2, 0, columns)};
}

/// The share of the greatest singular value at which the others count as zero.
Val cutoffOf(const Node &n, Val values, Key absolute, Key relative) {
  LATHE_REQUIRE(!n.flag("hermitian"), "hermitian=True is not supported");
  auto column = [&](Key key) { return expandAxes(cast(n[key], values.dtype()), -1); };
  Val usual = larger(n[0].size(-2), n[0].size(-1)).val(values.dtype()) * roundingOf(values.dtype());
  if (!n.has(absolute))
    return n.has(relative) ? column(relative) : usual;
  Val share = column(absolute) / sliceAxis(values, -1, 0, 1);
  return n.has(relative) ? max(share, column(relative))
                         : select(greater(column(absolute), 0), share, usual);
}

Val pseudoInverted(const Node &n) {
  Val values = singularSystem(n[0]).values;
  return pseudoInverse(n[0], cutoffOf(n, values, "atol", n.has("rcond") ? "rcond" : "rtol"));
}

Val rankOf(const Node &n) {
  Val values = singularSystem(n[0]).values;
  Val cutoff = n.has("tol") ? expandAxes(cast(n["tol"], values.dtype()), -1)
                            : cutoffOf(n, values, "atol", "rtol") * sliceAxis(values, -1, 0, 1);
  return reduce(Combiner::Sum, cast(greater(values, cutoff), n.dtype), -1);
}

Val solvedByTriangle(const Node &n) {
  bool lower = !n.flag("upper"), isUnit = n.flag("unitriangular");
  return n.flag("left") ? triangularSolve(n[0], n[1], lower, isUnit)
                        : adjoint(triangularSolve(adjoint(n[0]), adjoint(n[1]), !lower, isUnit));
}

Val solvedByFactor(Val factor, Val b, bool upper) {
  Val lower = upper ? adjoint(factor) : factor;
  return triangularSolve(adjoint(lower), triangularSolve(lower, b, true), false);
}

} // namespace

Rows factorizationRows() {
  return {
      {"inverse linalg_inv linalg_inv_ex", inverse},
      {"linalg_solve _linalg_solve_ex", solved},
      {"linalg_cholesky linalg_cholesky_ex", factor},
      {"det linalg_det _linalg_det",
       [](const Node &n) { return reduce(Combiner::Prod, signedPivots(n[0]), -1); }},
      {"slogdet linalg_slogdet _linalg_slogdet", signAndLogarithm},
      {"svd linalg_svd _linalg_svd linalg_svdvals", singular},
      {"linalg_eigh _linalg_eigh linalg_eigvalsh", eigen},
      {"linalg_qr", orthogonal},
      {"pinverse linalg_pinv", pseudoInverted},
      {"linalg_matrix_rank", rankOf},
      {"linalg_solve_triangular", solvedByTriangle},
      {"cholesky_solve", [](const Node &n) { return solvedByFactor(n[1], n[0], n.flag("upper")); }},
      {"cholesky_inverse",
       [](const Node &n) { return solvedByFactor(n[0], identityLike(n[0]), n.flag("upper")); }},
  };
}

} // namespace lathe::torch
