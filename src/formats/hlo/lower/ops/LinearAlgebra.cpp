// Factorizations, and the LAPACK calls that JAX makes for them on a CPU.
#include "formulas/LinearAlgebra.h"

#include "formats/hlo/lower/Node.h"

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

/// LAPACK's options are letters.
int64_t option(const Node &node, StringRef name) {
  return node.fields(node.has("mhlo.backend_config") ? "mhlo.backend_config" : "backend_config")
      .integer(name);
}

Val succeeded(Val a) { return zeros(DType::I32, a.sizes().sub(0, a.rank() - 2)); }

/// LAPACK's `info`: for each matrix, the place of the first fault on its diagonal counting from 1,
/// or 0.
Val firstFault(Val isFaulty) {
  Val onDiagonal = identityMatrix(DType::Bool, isFaulty.size(-2), isFaulty.size(-1));
  Val faults = reduce(Combiner::Max, isFaulty & onDiagonal, {-1});
  return select(reduce(Combiner::Max, faults, {-1}),
                argReduce(Combiner::Max, cast(faults, DType::I32), -1) + 1, 0);
}

Vals potrf(const Node &node) {
  bool lower = option(node, "uplo") == 'L';
  Val factor = choleskyOf(node[0], lower);
  Val isWritten = triangle(broadcast(scalarOf(DType::Bool, true), factor.sizes()), lower);
  return {select(isWritten, factor, node[0]), firstFault(notEqual(factor, factor))};
}

Vals getrf(const Node &node) {
  LuFactors lu = luFactors(node[0]);
  return {lu.packed, lu.swaps + 1, firstFault(equal(lu.packed, 0))};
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
  Size count = node[1].size(-1);
  Val offsets = iota(count, 1, 2) - iota(count, 0, 2), matrix = scalarOf(node[1].dtype(), 0);
  for (int64_t band : range(3))
    matrix = select(equal(offsets, band - 1), expandAxes(node[band], {-1}), matrix);
  return {node[0], node[1], node[2], linearSolve(matrix, node[3]), succeeded(matrix)};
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
  }
}

} // namespace lathe::hlo
