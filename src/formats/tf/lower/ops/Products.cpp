// Matrix products.
#include "formats/tf/lower/ops/FusedOps.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Einsum.h"
#include "formulas/LinearAlgebra.h"

namespace lathe::tf {
namespace {

Val matrixProduct(const Node &n) {
  return matmul(cast(n.ranked(0, 2), n.resultType()), cast(n.ranked(1, 2), n.resultType()),
                n.flag("transpose_a"), n.flag("transpose_b"));
}

Val batchProduct(const Node &n) {
  auto factor = [&](Val x, bool isAdjoint) {
    return cast(isAdjoint ? conjugate(x) : x, n.resultType());
  };
  bool adjointA = n.flag("adj_x"), adjointB = n.flag("adj_y");
  return matmul(factor(n[0], adjointA), factor(n[1], adjointB), adjointA, adjointB);
}

} // namespace

Rows productRows() {
  return {
      {"MatMul SparseMatMul", matrixProduct},
      {"_FusedMatMul", [](const Node &n) { return withFusedOps(n, matrixProduct(n)); }},
      {"BatchMatMul BatchMatMulV2 BatchMatMulV3", batchProduct},
      {"Einsum XlaEinsum", [](const Node &n) { return einsum(n.text("equation"), n.operands()); }},
  };
}

} // namespace lathe::tf
