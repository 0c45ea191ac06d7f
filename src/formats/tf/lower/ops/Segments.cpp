// Reductions over segments, and counting.
#include "formulas/Segments.h"
#include "formats/tf/lower/ops/Rows.h"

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

/// Gives each row that was read its share of the gradient. V2 gives only the rows that have one,
/// and their numbers.
Vals sparseSegmentGradient(const Node &n) {
  Val dy = n[0], rows = n.ranked(1, 1);
  if (!n.kind().contains("Sum"))
    dy = overSegmentSizes(dy, n[2], n.kind().contains("SqrtN"));
  if (n.numResults() == 1)
    return combineSegments(Combiner::Sum, gather(dy, n[2]), rows, Size(n[3]));
  Vals sorted = sort(rows, 0), distinct = unique(sorted[0]);
  return {combineSegments(Combiner::Sum, gather(dy, gather(n[2], sorted[1])), distinct[1],
                          distinct[0].size(0)),
          distinct[0]};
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
      {"SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGradV2 "
       "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2",
       sparseSegmentGradient},
  };
}

} // namespace lathe::tf
