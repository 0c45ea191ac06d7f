// Reductions over segments, counting, and sparse tensors.
#include "formulas/Segments.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"

namespace lathe::tf {
namespace {

template <Combiner combiner> Val unsorted(const Node &n) {
  return combineSegments(combiner, n[0], n[1], Size(n[2]));
}

template <Combiner combiner, auto combine = combineSegments> Val sorted(const Node &n) {
  return combine(combiner, n[0], n.ranked(1, 1), segmentCount(n[1]));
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

Val counted(const Node &n, Val ids) {
  return binCounts(ids, Size(n[1]), n[2], n.flag("binary_output"));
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
  Val isEmpty = equal(segmentSizes(rows, Size(pickAt(n[2], 0, 0))), 0);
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
      {"SegmentMax", sorted<Combiner::Max, segmentExtremes>},
      {"SegmentMin", sorted<Combiner::Min, segmentExtremes>},
      {"SegmentMean",
       [](const Node &n) { return segmentMeans(n[0], n[1], segmentCount(n[1]), false); }},
      {"SparseSegmentSum SparseSegmentSumWithNumSegments", sparseSums},
      {"SparseSegmentMean SparseSegmentMeanWithNumSegments", sparseMeans<false>},
      {"SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", sparseMeans<true>},
      {"Bincount", [](const Node &n) { return counted(n, flatten(n[0])); }},
      {"DenseBincount", [](const Node &n) { return counted(n, n[0]); }},
      {"HistogramFixedWidth",
       [](const Node &n) { return histogram(n[0], n[1], Size(n[2]), n.resultType()); }},
      {"SparseToDense", [](const Node &n) { return sparseToDense(n[0], n[1], n[2], n[3]); }},
      {"SparseTensorDenseAdd",
       [](const Node &n) { return scatter(Combiner::Sum, n[3], n[0], n[1], {.inRange = true}); }},
      {"SparseTensorDenseMatMul", sparseProduct},
      {"SparseReshape", sparseReshaped},
      {"SparseFillEmptyRows", emptyRowsFilled},
  };
}

} // namespace lathe::tf
