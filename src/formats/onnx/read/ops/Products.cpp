#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Einsum.h"
#include "formulas/LinearAlgebra.h"

namespace lathe::onnx {
namespace {

Val fusedGemm(const Node &n) {
  return activationNamed(n.text("activation"), [&](int which, double otherwise) {
    return n.real(which == 0 ? "activation_alpha" : "activation_beta", otherwise);
  })(gemm(n, n[0], n[1], n.optional(2)));
}

Val fusedProduct(const Node &n) {
  auto operand = [&](size_t index, StringRef name) {
    Val x = n.flag(("transBatch" + name).str()) ? moveAxis(n[index], 0, -2) : n[index];
    return n.flag(("trans" + name).str()) && x.rank() > 1 ? moveAxis(x, -1, -2) : x;
  };
  return product(operand(0, "A"), operand(1, "B")) * n.real("alpha", 1);
}

/// Each row is multiplied by the matrices that it has chosen.
Val groupedProduct(const Node &n) {
  Val rows = expandAxes(n.ranked(0, 2), {1, 2}), chosen = n.ranked(2, 2);
  Val y = squeeze(matmul(rows, gather(n.ranked(1, 3), chosen), false, n.flag("transB")), 2);
  return n.has(3) ? y + gather(n[3], chosen) : y;
}

} // namespace

Val gemm(const Node &n, Val a, Val b, Val c) {
  LATHE_REQUIRE(a.rank() == 2 && b.rank() == 2, "it multiplies matrices only");
  // A product that is scaled down may not fit 16 bits before.
  double alpha = n.real("alpha", 1);
  DType wide =
      alpha != 1 && isFloat(a.dtype()) && byteWidth(a.dtype()) == 2 ? DType::F32 : a.dtype();
  Val y = cast(matmul(cast(a, wide), cast(b, wide), n.flag("transA"), n.flag("transB")) * alpha,
               a.dtype());
  return c && n.real("beta", 1) != 0 ? y + c * n.real("beta", 1) : y;
}

Rows productRows() {
  return {
      {"MatMul", [](const Node &n) { return product(n[0], n[1]); }},
      {"Gemm", [](const Node &n) { return gemm(n, n[0], n[1], n.optional(2)); }},
      {".FusedGemm", fusedGemm},
      {".FusedMatMul .TransposeMatMul", fusedProduct},
      {"GroupedMatMul", groupedProduct},
      {"Einsum", [](const Node &n) { return einsum(n.text("equation"), n.all()); }},
      {"Det", [](const Node &n) { return reduce(Combiner::Prod, signedPivots(n[0]), -1); }},
      {".Inverse",
       [](const Node &n) {
         Val one = identityMatrix(n[0].dtype(), n[0].size(-1), n[0].size(-1));
         return linearSolve(n[0], broadcast(one, n[0].sizes()));
       }},
  };
}

} // namespace lathe::onnx
