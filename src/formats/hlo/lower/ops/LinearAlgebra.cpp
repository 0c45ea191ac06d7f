// Factorizations, and the calls that JAX makes for them: to LAPACK on a CPU, to cuSOLVER or
// hipSOLVER on a GPU, and to XLA on a TPU.
#include "formulas/LinearAlgebra.h"

#include "formats/hlo/lower/Node.h"
#include "formulas/Spectral.h"

namespace lathe::hlo {
namespace {

Val transposed(Val a) { return moveAxis(a, -1, -2); }

Val choleskyOf(Val a, bool lower) { return lower ? cholesky(a) : adjoint(cholesky(adjoint(a))); }

struct Triangular {
  bool leftSide, lower, unitDiagonal, transposes, conjugates;

  /// x a = b is the transpose of a' x' = b'.
  Val solve(Val a, Val b) const {
    bool flips = transposes == leftSide;
    a = conjugates ? conjugate(a) : a;
    Val x = triangularSolve(flips ? transposed(a) : a, leftSide ? b : transposed(b), lower != flips,
                            unitDiagonal);
    return leftSide ? x : transposed(x);
  }
};

Fields optionsOf(const Node &node) {
  return node.fields(node.has("mhlo.backend_config") ? "mhlo.backend_config" : "backend_config");
}

/// LAPACK's options are letters.
int64_t option(const Node &node, StringRef name) { return optionsOf(node).integer(name); }

/// A GPU's solver has a flag for it.
bool readsLower(const Node &node) {
  return optionsOf(node).has("uplo") ? option(node, "uplo") == 'L' : optionsOf(node).flag("lower");
}

Val succeeded(Val a) { return zeros(DType::I32, a.sizes().sub(0, a.rank() - 2)); }

/// LAPACK's `info`: the place of the first fault on each diagonal counting from 1, or 0.
Val firstFault(Val faults) {
  return select(reduce(Combiner::Max, faults, {-1}),
                argReduce(Combiner::Max, cast(faults, DType::I32), -1) + 1, 0);
}

Val faultOnDiagonal(Val isFaulty) {
  Val onDiagonal = identityMatrix(DType::Bool, isFaulty.size(-2), isFaulty.size(-1));
  return firstFault(reduce(Combiner::Max, isFaulty & onDiagonal, {-1}));
}

Vals potrf(const Node &node) {
  bool lower = readsLower(node);
  Val factor = choleskyOf(node[0], lower);
  Val isWritten = triangle(broadcast(scalarOf(DType::Bool, true), factor.sizes()), lower);
  return {select(isWritten, factor, node[0]), faultOnDiagonal(notEqual(factor, factor))};
}

Vals getrf(const Node &node) {
  LuFactors lu = luFactors(node[0]);
  return {lu.packed, lu.swaps + 1, faultOnDiagonal(equal(lu.packed, 0))};
}

Vals luOnTpu(const Node &node) {
  LuFactors lu = luFactors(node[0]);
  return {lu.packed, lu.swaps, lu.permutation};
}

Vals pivotsToPermutation(const Node &node) {
  mlir::TensorType type = node.declared();
  LATHE_REQUIRE(type.hasRank() && type.getRank() > 0 && !type.isDynamicDim(type.getRank() - 1),
                "the number of rows must be known at compile time");
  return permutationOfSwaps(node[0], type.getShape().back());
}

Vals geqrf(const Node &node) {
  QrFactors qr = qrFactors(node[0]);
  return {qr.packed, qr.taus};
}

Vals orgqr(const Node &node) { return householderProduct({node[0], node[1]}, node[0].size(-1)); }

Vals trsm(const Node &node) {
  Triangular form{option(node, "side") == 'L', option(node, "uplo") == 'L',
                  option(node, "diag") == 'U', option(node, "trans_x") != 'N',
                  option(node, "trans_x") == 'C'};
  Val x = form.solve(node[0], node[1]);
  return node.inputs.size() > 2 ? x * node[2] : x;
}

/// The first three results are LAPACK's scratch space.
Vals gtsv(const Node &node) {
  auto [x, pivots] = tridiagonalSolve(node[0], node[1], node[2], node[3]);
  return {node[0], node[1], node[2], x, firstFault(equal(pivots, 0))};
}

Vals gtsv2(const Node &node) { return tridiagonalSolve(node[0], node[1], node[2], node[3]).x; }

Vals syevd(const Node &node) {
  auto [values, vectors] = hermitianEigen(node[0], readsLower(node));
  return {vectors, values, succeeded(vectors)};
}

/// Its options are "lower,sorted,iterations,tolerance".
Vals eighOnTpu(const Node &node) {
  auto [lower, rest] = node.text("backend_config").split(',');
  auto [values, vectors] = hermitianEigen(node[0], lower != "0", !rest.starts_with("0"));
  return {vectors, values};
}

/// The first result is scratch space. So are the vectors if they are not asked for, and JAX then
/// gives them any shape.
Vals singularResults(const Node &node, bool hasVectors, bool full,
                     function_ref<Vals(Val u, Val v)> arrange) {
  auto [values, u, v] = singularSystem(node[0], full);
  Vals vectors = arrange(u, v);
  for (auto [index, each] : llvm::enumerate(vectors))
    if (mlir::TensorType type = node.declared(2 + index); !hasVectors && type.hasStaticShape())
      each = zeros(u.dtype(), type.getShape());
  return {node[0], values, vectors[0], vectors[1], succeeded(u)};
}

Vals gesdd(const Node &node) {
  int64_t mode = option(node, "mode");
  LATHE_REQUIRE(mode != 'O', "its vectors may not overwrite the matrix");
  return singularResults(node, mode != 'N', mode != 'S',
                         [](Val u, Val v) { return Vals{u, adjoint(v)}; });
}

Vals gesvdOnGpu(const Node &node) {
  Fields options = optionsOf(node);
  return singularResults(
      node, options.flag("compute_uv"), options.flag("full_matrices"), [&](Val u, Val v) {
        return options.flag("transposed") ? Vals{adjoint(v), u} : Vals{u, adjoint(v)};
      });
}

Vals gesvdj(const Node &node) {
  Fields options = optionsOf(node);
  return singularResults(node, options.flag("compute_uv"), options.flag("full_matrices"),
                         [](Val u, Val v) { return Vals{u, v}; });
}

} // namespace

void addLinearAlgebra(Lowerings &table) {
  table["stablehlo.cholesky"] = {[](const Node &n) { return choleskyOf(n[0], n.flag("lower")); }};
  table["stablehlo.triangular_solve"] = {[](const Node &n) {
    StringRef form = n.text("transpose_a");
    return Triangular{n.flag("left_side"), n.flag("lower"), n.flag("unit_diagonal"),
                      form != "NO_TRANSPOSE", form == "ADJOINT"}
        .solve(n[0], n[1]);
  }};
  table["@Qr"] = {geqrf};
  table["@ProductOfElementaryHouseholderReflectors"] = {orgqr};
  table["@Eigh"] = {eighOnTpu};
  table["@LuDecomposition"] = {luOnTpu};
  for (StringRef maker : {"cu", "hip"}) {
    auto routine = [&](StringRef name, Vals (*emit)(const Node &)) {
      table[format("@{0}{1}", maker, name)] = {emit};
    };
    routine("solver_potrf_ffi", potrf);
    routine("solver_getrf_ffi", getrf);
    routine("solver_geqrf_ffi", geqrf);
    routine("solver_orgqr_ffi", orgqr);
    routine("solver_syevd_ffi", syevd);
    routine("solver_gesvd_ffi", gesvdOnGpu);
    routine("solver_gesvdj_ffi", gesvdj);
    routine("solver_gesvdp_ffi", gesvdj);
    routine("sparse_gtsv2_ffi", gtsv2);
    routine("_lu_pivots_to_permutation", pivotsToPermutation);
  }
  for (char type : StringRef("sdcz")) {
    auto routine = [&](StringRef name, Vals (*emit)(const Node &)) {
      table[format("@lapack_{0}{1}_ffi", type, name)] = {emit};
    };
    routine("potrf", potrf);
    routine("getrf", getrf);
    routine("geqrf", geqrf);
    routine(type == 's' || type == 'd' ? "orgqr" : "ungqr", orgqr);
    routine("trsm", trsm);
    routine("gtsv", gtsv);
    routine(type == 's' || type == 'd' ? "syevd" : "heevd", syevd);
    routine("gesdd", gesdd);
    routine("gesvd", gesdd);
  }
}

} // namespace lathe::hlo
