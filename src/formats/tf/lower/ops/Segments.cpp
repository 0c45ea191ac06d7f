// Reductions over segments, counting, and sparse tensors.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"

namespace lathe::tf {
namespace {

Val onesFor(Val x, DType dtype) { return broadcast(scalarOf(dtype, 1), x.sizes()); }

/// How many rows each segment has, shaped to broadcast against rows of `data`.
Val segmentSizes(Val data, Val ids, const Size &count) {
  Val sizes = combineSegments(Combiner::Sum, onesFor(ids, DType::I32), ids, count);
  return expandAxes(sizes, range(1, data.rank()));
}

Val segmentMeans(Val data, Val ids, const Size &count, bool byRoot) {
  Val sizes = cast(max(segmentSizes(data, ids, count), 1), data.dtype());
  return combineSegments(Combiner::Sum, data, ids, count) / (byRoot ? sqrt(sizes) : sizes);
}

template <Combiner combiner> Val unsorted(const Node &n) {
  return combineSegments(combiner, n[0], n[1], Size(n[2]));
}

template <Combiner combiner> Val sorted(const Node &n) {
  return combineSegments(combiner, n[0], n.ranked(1, 1), segmentCount(n[1]));
}

/// An empty segment gives zero.
template <Combiner combiner> Val sortedExtremes(const Node &n) {
  Val ids = n.ranked(1, 1);
  Size count = segmentCount(ids);
  Val start = broadcast(constant(identityOf(combiner, n[0].dtype())), n[0].sizes().with(0, count));
  return select(greater(segmentSizes(n[0], ids, count), 0),
                scatter(combiner, start, expandAxes(ids, {1}), n[0]), 0);
}

Size sparseSegmentCount(const Node &n) {
  return n.numOperands() > 3 ? Size(n[3]) : segmentCount(n[2]);
}

Val sparseSums(const Node &n) {
  return combineSegments(Combiner::Sum, gather(n[0], n[1]), n[2], sparseSegmentCount(n));
}

template <bool byRoot> Val sparseMeans(const Node &n) {
  return segmentMeans(gather(n[0], n[1]), n[2], sparseSegmentCount(n), byRoot);
}

/// Counts along the last axis of a vector or matrix. Empty weights stand for ones.
Val binCounts(const Node &n, Val ids) {
  LATHE_REQUIRE(ids.rank() <= 2, "ids must be a vector or a matrix, not {0}", typeText(ids.spec()));
  Size bins(n[1]), count = ids.sizes().product(), given = n[2].sizes().product();
  bool isBinary = n.flag("binary_output");
  DType dtype = n[2].dtype();
  Val weights = isBinary || given == 0
                    ? onesFor(ids, dtype)
                    : reshape(padAxis(flatten(n[2]), 0, 0, count - given, 1), ids.sizes());
  Size rows = ids.sizes().sub(0, ids.rank() - 1).product();
  if (ids.rank() == 2) {
    Val firstBins = cast(iota(rows, 0, 2) * bins.val(), ids.dtype());
    ids = select(greaterEqual(ids, 0) & less(ids, bins.val(ids.dtype())), firstBins + ids, -1);
  }
  Val sums = combineSegments(Combiner::Sum, weights, ids, rows * bins);
  return reshape(isBinary ? clamp(sums, 0, 1) : sums,
                 ids.rank() == 2 ? Sizes{rows, bins} : Sizes{bins});
}

Val histogram(const Node &n) {
  Size bins(n[2]);
  DType given = n[0].dtype();
  DType wide = isInteger(given) ? DType::I64 : given == DType::F32 ? given : DType::F64;
  Val values = cast(flatten(n[0]), wide), bounds = cast(n[1], wide), low = pickAt(bounds, 0, 0);
  Val width = pickAt(bounds, 0, 1) - low;
  Val places = isInteger(wide) ? floorDiv(min(relu(values - low), width) * bins.val(wide), width)
                               : relu((values - low) / width * bins.val(wide));
  Val ids = cast(looseMin(places, (bins - 1).val(wide)), DType::I32);
  return combineSegments(Combiner::Sum, onesFor(ids, n.resultType()), ids, bins);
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
  Val given = n.ranked(0, 2), rows = pickAt(given, 1, 0);
  Val isEmpty = equal(segmentSizes(rows, rows, Size(pickAt(n[2], 0, 0))), 0);
  Val added = padAxis(nonzero(isEmpty), 1, 0, given.size(1) - 1);
  Val indices = concat({given, added}, 0);
  Val values = concat({n[1], broadcast(n[3], {added.size(0)})}, 0);
  Val order = sort(cast(pickAt(indices, 1, 0), DType::I32), 0)[1];
  Val places = sliceAxis(sort(order, 0)[1], 0, 0, given.size(0));
  return {gather(indices, order), gather(values, order), isEmpty, cast(places, DType::I64)};
}

} // namespace

Rows segmentRows() {
  return {
      {"UnsortedSegmentSum SegmentSumV2", unsorted<Combiner::Sum>},
      {"UnsortedSegmentProd SegmentProdV2", unsorted<Combiner::Prod>},
      {"UnsortedSegmentMax SegmentMaxV2", unsorted<Combiner::Max>},
      {"UnsortedSegmentMin SegmentMinV2", unsorted<Combiner::Min>},
      {"SegmentSum", sorted<Combiner::Sum>},
      {"SegmentProd", sorted<Combiner::Prod>},
      {"SegmentMax", sortedExtremes<Combiner::Max>},
      {"SegmentMin", sortedExtremes<Combiner::Min>},
      {"SegmentMean",
       [](const Node &n) { return segmentMeans(n[0], n[1], segmentCount(n[1]), false); }},
      {"SparseSegmentSum SparseSegmentSumWithNumSegments", sparseSums},
      {"SparseSegmentMean SparseSegmentMeanWithNumSegments", sparseMeans<false>},
      {"SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", sparseMeans<true>},
      {"Bincount", [](const Node &n) { return binCounts(n, flatten(n[0])); }},
      {"DenseBincount", [](const Node &n) { return binCounts(n, n[0]); }},
      {"HistogramFixedWidth", histogram},
      {"SparseToDense", [](const Node &n) { return sparseToDense(n[0], n[1], n[2], n[3]); }},
      {"SparseTensorDenseAdd",
       [](const Node &n) { return scatter(Combiner::Sum, n[3], n[0], n[1], {.inRange = true}); }},
      {"SparseTensorDenseMatMul", sparseProduct},
      {"SparseReshape", sparseReshaped},
      {"SparseFillEmptyRows", emptyRowsFilled},
  };
}

} // namespace lathe::tf
