// Sparse tensors, which ops take as their indices, values and shape.
#include "formulas/Sparse.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/Segments.h"
#include "ir/build/Bounds.h"

namespace lathe::tf {
namespace {

Sparse sparseAt(const Node &n, int64_t first) {
  return {n.ranked(first, 2), n.ranked(first + 1, 1), n.ranked(first + 2, 1)};
}

Val sparseProduct(const Node &n) {
  bool turned = n.flag("adjoint_a");
  Val indices = n.ranked(0, 2), values = turned ? conjugate(n[1]) : n[1];
  Val b = n.flag("adjoint_b") ? adjoint(n[3]) : n[3];
  Val terms = expandAxes(values, {1}) * gather(b, pickAt(indices, 1, int{!turned}));
  return combineSegments(Combiner::Sum, terms, pickAt(indices, 1, int{turned}),
                         n.sizesOperand(2, 2)[turned]);
}

Vals sparseReshaped(const Node &n) {
  auto stridesOf = [](Val shape) { return scan(Combiner::Prod, shape, 0, true, true); };
  Val known = reduce(Combiner::Prod, abs(n[2]), {0});
  Val shape = select(less(n[2], 0), reduce(Combiner::Prod, n[1], {0}) / max(known, 1), n[2]);
  Val flat = reduce(Combiner::Sum, n[0] * stridesOf(n[1]), {1}, true);
  return {floorMod(flat / max(stridesOf(shape), 1), max(shape, 1)), shape};
}

/// The indices and values, which rows were empty, and where each given entry went.
Vals emptyRowsFilled(const Node &n) {
  Sparse x = sparseAt(n, 0);
  FilledRows rows(x.column(0), Size(pickAt(x.shape, 0, 0)));
  Val added = padAxis(expandAxes(rows.added, {1}), 1, 0, x.indices.size(1) - 1);
  return {rows.merged(x.indices, added), rows.merged(x.values, n[3]), rows.isEmpty, rows.places};
}

template <Combiner combiner> Vals reduced(const Node &n) {
  Sparse x = sparseAt(n, 0).collapsed(n.intsOperand(3), n.flag("keep_dims"));
  return n.numResults() == 1 ? Vals(x.dense(combiner)) : x.merged(combiner).parts();
}

/// Only a sum of two entries is dropped for being small, or NaN.
Vals added(const Node &n) {
  auto both = SparseUnion::withRepeats(sparseAt(n, 0), sparseAt(n, 3));
  Sparse sum{both.indices, both.first + both.second, n[2]};
  // XLA takes it for granted that an absolute value is at least 0.
  Val stays =
      n[6].splat() == 0 ? equal(sum.values, sum.values) : greaterEqual(abs(sum.values), n[6]);
  return sum.where(~(both.inFirst & both.inSecond) | stays).parts();
}

template <Binary function> Vals paired(const Node &n) {
  auto both = SparseUnion::withRepeats(sparseAt(n, 0), sparseAt(n, 3));
  return {both.indices, binary(function, both.first, both.second)};
}

template <Binary function> Val withDense(const Node &n) {
  return binary(function, n[1], sparseAt(n, 0).meeting(n[3]));
}

Vals joined(const Node &n) {
  int64_t count = n.numOperands() / 3;
  auto parts = llvm::map_to_vector(
      range(count), [&](int64_t i) { return Sparse{n[i], n[count + i], n[2 * count + i]}; });
  return concatSparse(parts, n.integer("concat_dim")).parts();
}

/// The first parts are longer by one, if the axis does not divide evenly.
Vals split(const Node &n) {
  Sparse x = sparseAt(n, 1);
  int64_t count = n.numResults() / 3, axis = normalizeAxis(n.intOperand(0), x.rank());
  requireFewToUnroll(count, "parts");
  Val length = pickAt(x.shape, 0, axis), isAxis = equal(iota(x.rank()), axis);
  auto startOf = [&](int64_t i) { return length / count * i + min(rem(length, count), i); };
  Vals results(3 * count);
  for (int64_t i : range(count)) {
    Sparse part = x.sliced(select(isAxis, startOf(i), 0),
                           select(isAxis, startOf(i + 1) - startOf(i), x.shape));
    for (auto [kind, value] : llvm::enumerate(part.parts()))
      results[kind * count + i] = value;
  }
  return results;
}

Sparse everyElementOf(Val x) {
  Val places = iota(x.sizes().product());
  Vals columns;
  for (int64_t axis : range(x.rank()))
    columns.push_back(floorMod(places / larger(x.sizes().sub(axis + 1).product(), 1).val(),
                               larger(x.size(axis), 1).val()));
  return {cast(stack(columns, 1), DType::I64), flatten(x), cast(shapeOf(x), DType::I64)};
}

Vals setOperation(const Node &n) {
  bool isFirstDense = n.kind().starts_with("Dense");
  int64_t next = isFirstDense ? 1 : 3;
  Sparse a = isFirstDense ? everyElementOf(n[0]) : sparseAt(n, 0);
  Sparse b = n.kind().contains("ToDense") ? everyElementOf(n[next]) : sparseAt(n, next);
  SparseUnion both(membersOf(a), membersOf(b));
  Val stays[] = {both.inFirst & ~both.inSecond, both.inSecond & ~both.inFirst,
                 both.inFirst & both.inSecond, both.inFirst | both.inSecond};
  Val kept = nonzero(stays[n.choice("set_operation", {"a-b", "b-a", "intersection", "union"})]);
  return setsOf(gather(both.indices, flatten(kept)), a.values.dtype(), a.shape).parts();
}

Val setSizes(const Node &n) {
  return membersOf(sparseAt(n, 0))
      .merged(Combiner::Max)
      .collapsed({-1}, false)
      .dense(Combiner::Sum);
}

Val binsCounted(const Node &n) {
  Sparse x = sparseAt(n, 0);
  bool isBinary = n.flag("binary_output");
  if (x.rank() == 1)
    return binCounts(x.values, Size(n[3]), n[4], isBinary);
  return binCountsByRow(x.values, x.column(0), Size(pickAt(x.shape, 0, 0)), Size(n[3]), n[4],
                        isBinary);
}

} // namespace

Rows sparseRows() {
  return {
      {"SparseToDense", [](const Node &n) { return sparseToDense(n[0], n[1], n[2], n[3]); }},
      {"SparseTensorDenseAdd",
       [](const Node &n) { return scatter(Combiner::Sum, n[3], n[0], n[1], {.inRange = true}); }},
      {"SparseTensorDenseMatMul", sparseProduct},
      {"SparseReshape", sparseReshaped},
      {"SparseFillEmptyRows", emptyRowsFilled},
      {"SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
       [](const Node &n) { return filledRowsGradients(n.ranked(1, 1), n.ranked(0, 1)); }},
      {"SparseReorder", [](const Node &n) { return sparseAt(n, 0).ordered().parts(); }},
      {"SparseSoftmax", [](const Node &n) { return sparseAt(n, 0).softmax(); }},
      {"SparseReduceSum SparseReduceSumSparse", reduced<Combiner::Sum>},
      {"SparseReduceMax SparseReduceMaxSparse", reduced<Combiner::Max>},
      {"SparseAdd", added},
      {"SparseAddGrad",
       [](const Node &n) {
         Sparse dy{n[3], n[0]};
         return Vals{dy.valuesAt(n[1]), dy.valuesAt(n[2])};
       }},
      {"SparseSparseMaximum", paired<Binary::Max>},
      {"SparseSparseMinimum", paired<Binary::Min>},
      {"SparseDenseCwiseAdd", withDense<Binary::Add>},
      {"SparseDenseCwiseMul", withDense<Binary::Mul>},
      {"SparseDenseCwiseDiv", withDense<Binary::Div>},
      {"SparseConcat", joined},
      {"SparseSlice", [](const Node &n) { return sparseAt(n, 0).sliced(n[3], n[4]).parts(); }},
      {"SparseSliceGrad", [](const Node &n) { return Sparse{n[3] + n[2], n[0]}.valuesAt(n[1]); }},
      {"SparseSplit", split},
      {"SparseBincount", binsCounted},
      {"DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation",
       setOperation},
      {"SetSize", setSizes},
  };
}

} // namespace lathe::tf
