// Products, distances and linear algebra.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/Einsum.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/Rearranging.h"

namespace lathe::torch {
namespace {

/// With a beta of 0, a NaN in the first argument is not seen.
Val added(const Node &n, Val product) {
  Val first = n.typed(0), y = product * n.typed("alpha");
  return n.real("beta") == 0 ? y : y + first * n.typed("beta");
}

Val outer(Val a, Val b) { return expandAxes(a, 1) * b; }

/// Sums over the axes `own` of `a` and `other` of `b`.
Val summedOver(Val a, Val b, IntsRef own, IntsRef other) {
  LATHE_REQUIRE(own.size() == other.size(), "it needs pairs of axes");
  Ints first = range(a.rank()), second = range(a.rank(), a.rank() + b.rank());
  for (auto [i, j] : llvm::zip(own, other))
    second[normalizeAxis(j, b.rank())] = normalizeAxis(i, a.rank());
  Ints kept = otherAxes(normalizeAxes(own, a.rank()), a.rank());
  llvm::copy_if(second, std::back_inserter(kept), [&](int64_t label) { return label >= a.rank(); });
  return contract(a, first, b, second, kept);
}

Val inner(const Node &n) {
  return n[0].rank() == 0 || n[1].rank() == 0 ? n.typed(0) * n.typed(1)
                                              : summedOver(n[0], n[1], -1, -1);
}

Val kronecker(const Node &n) {
  int64_t rank = std::max(n[0].rank(), n[1].rank());
  Val a = raiseRank(n.typed(0), rank), b = raiseRank(n.typed(1), rank);
  Sizes shape;
  Ints odd, even;
  for (int64_t axis : range(rank))
    shape.push_back(a.size(axis) * b.size(axis)), odd.push_back(2 * axis + 1),
        even.push_back(2 * axis);
  return reshape(expandAxes(a, odd) * expandAxes(b, even), shape);
}

Val crossed(const Node &n) {
  IntsRef shape = n[0].shape();
  int64_t axis = n.has("dim") ? n.axis() : llvm::find(shape, 3) - shape.begin();
  LATHE_REQUIRE(axis < n[0].rank(), "it needs an axis of the size 3");
  auto turned = [&](int index, int64_t shift) { return roll(n[index], axis, shift); };
  return turned(0, -1) * turned(1, 1) - turned(0, 1) * turned(1, -1);
}

Val cosine(const Node &n) {
  auto unit = [&](Val x) {
    return x / max(sqrt(reduce(Combiner::Sum, square(x), n.integer("dim"), true)), n.real("eps"));
  };
  Sizes shape = (n.typed(0) + n.typed(1)).sizes();
  return reduce(Combiner::Sum,
                unit(broadcast(n.typed(0), shape)) * unit(broadcast(n.typed(1), shape)),
                n.integer("dim"));
}

Val distances(Val a, Val b, double p) {
  return lengthOf(expandAxes(a, -2) - expandAxes(b, -3), p, -1);
}

Val distancesWithin(const Node &n) {
  Size count = n[0].size(0);
  return gatherNd(distances(n[0], n[0], n.real("p")),
                  nonzero(less(iota(count, 0, 2), iota(count, 1, 2))));
}

/// A matrix with the last axis of `x` on a diagonal.
Val onDiagonal(Val x, int64_t offset, int64_t rows, int64_t columns) {
  x = padAxis(x, -1, std::max<int64_t>(offset, 0), std::max<int64_t>(-offset, 0));
  Size count = x.size(-1);
  Val y = select(equal(iota(count, 0, 2) + offset, iota(count, 1, 2)), expandAxes(x, -2),
                 scalarOf(x.dtype(), 0));
  Ints own = {normalizeAxis(rows, y.rank()), normalizeAxis(columns, y.rank())};
  LATHE_REQUIRE(own[0] != own[1], "it needs two axes");
  return transpose(y, inversePermutation(join(otherAxes(own, y.rank()), own)));
}

Val diagonalOrMatrix(const Node &n) {
  int64_t offset = n.integer("diagonal");
  return n[0].rank() == 1 ? onDiagonal(n[0], offset, 0, 1) : diagonalOf(n[0], offset, 0, 1);
}

/// The rows up to ends[e] go through the matrix e. Each is put beside zeros for the other matrices.
Val grouped(const Node &n) {
  Val x = n[0], weights = n[1];
  LATHE_REQUIRE(x.rank() == 2 && weights.rank() == 3 && n.has(2),
                "only rows in groups, with a matrix for each, are supported");
  Val ends = cast(n[2], DType::I32), row = iota(x.size(0), 0, 2), starts = padAxis(ends, 0, 1, -1);
  Val wide =
      select(expandAxes(greaterEqual(row, starts) & less(row, ends), 2), expandAxes(x, 1), 0);
  Size inputs = weights.count({0, 1});
  return matmul(reshape(wide, {x.size(0), inputs}), reshape(weights, {inputs, weights.size(2)}));
}

Val trilinear(const Node &n) {
  n.passOver("unroll_dim");
  auto part = [&](int index) { return expandAxes(n[index], n.ints(index + 3)); };
  return reduce(Combiner::Sum, part(0) * part(1) * part(2), n.ints("sumdim"));
}

} // namespace

Rows matrixRows() {
  return {
      {"matmul linalg_matmul mm bmm mv dot vdot",
       [](const Node &n) { return product(n[0], n[1]); }},
      {"addmm baddbmm addmv", [](const Node &n) { return added(n, product(n[1], n[2])); }},
      {"addbmm", [](const Node &n) { return added(n, summedOver(n[1], n[2], {0, 2}, {0, 1})); }},
      {"addr", [](const Node &n) { return added(n, outer(n.typed(1), n.typed(2))); }},
      {"outer ger", [](const Node &n) { return outer(n.typed(0), n.typed(1)); }},
      {"einsum", [](const Node &n) { return einsum(n.text(0), n.list(1)); }},
      {"tensordot", [](const Node &n) { return summedOver(n[0], n[1], n.ints(2), n.ints(3)); }},
      {"inner", inner},
      {"linalg_vecdot",
       [](const Node &n) { return reduce(Combiner::Sum, n[0] * n[1], n.integer("dim")); }},
      {"kron", kronecker},
      {"cross linalg_cross", crossed},
      {"cosine_similarity", cosine},
      {"pairwise_distance",
       [](const Node &n) {
         return lengthOf(n.typed(0) - n.typed(1) + n.real("eps"), n.real("p"), -1,
                         n.flag("keepdim"));
       }},
      {"cdist _cdist_forward", [](const Node &n) { return distances(n[0], n[1], n.real("p")); }},
      {"pdist _pdist_forward", distancesWithin},
      {"diag", diagonalOrMatrix, Row::Exact},
      {"diag_embed",
       [](const Node &n) {
         return onDiagonal(n[0], n.integer("offset"), n.integer("dim1"), n.integer("dim2"));
       },
       Row::Exact},
      {"trace",
       [](const Node &n) { return reduce(Combiner::Sum, diagonalOf(n.typed(0), 0, 0, 1), 0); }},
      {"_grouped_mm transformers.grouped_mm_fallback", grouped},
      {"_trilinear", trilinear},
  };
}

} // namespace lathe::torch
