// Gathering, scattering and looking up.
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Arrays.h"
#include "formulas/Diagonals.h"
#include "formulas/Segments.h"

namespace lathe::tflite::reading {

namespace {

constexpr std::pair<Code, Combiner> kSegments[] = {
    {Code::UNSORTED_SEGMENT_SUM, Combiner::Sum},
    {Code::UNSORTED_SEGMENT_PROD, Combiner::Prod},
    {Code::UNSORTED_SEGMENT_MAX, Combiner::Max},
    {Code::UNSORTED_SEGMENT_MIN, Combiner::Min},
};

Val indices(Node &n, int64_t index) {
  Val x = n.stored(index);
  return x.dtype() == DType::I16 ? cast(x, DType::I32) : x;
}

Vals gatherAlong(Node &n) {
  const auto &options = n.options<schema::GatherOptions>();
  Val positions = indices(n, 1);
  int64_t batchAxes = options.batch_dims() + (options.batch_dims() < 0 ? positions.rank() : 0);
  return gather(n.moved(), positions, options.axis(), batchAxes);
}

Vals lookUp(Node &n) {
  if (!isFloat(n.resultType()))
    return gather(n.moved(1), n.stored(0));
  // The writer keeps blocks only in a model with hybrid kernels.
  if (std::optional<Encoding> table = n.encodingOf(n.operand(1)); table && table->blockSize > 0)
    n.reader().rounding.someRound = true;
  return cast(gather(n.weights(1), n.stored(0)), n.resultType());
}

/// Weighted sums of embeddings over the last axis of a sparse tensor of ids.
Vals lookUpSparse(Node &n) {
  Val places = ofRank(n[1], 2, "index tensor"), weights = ofRank(n[3], 1, "weight tensor");
  Val table = n[4];
  Sizes outer = n[2];
  LATHE_REQUIRE(!outer.empty() && table.rank() >= 2, "its shape or its table has too few axes");
  outer.pop_back();
  places = sliceAxis(places, 1, 0, outer.size());
  weights = expandAxes(weights, range(1, table.rank()));
  auto total = [&](Val terms) {
    return scatter(Combiner::Sum, zeros(terms.dtype(), join(outer, terms.sizes().sub(1))), places,
                   terms);
  };
  Val sums = total(gather(table, n[0]) * weights);
  schema::CombinerType combiner = n.options<schema::EmbeddingLookupSparseOptions>().combiner();
  if (combiner == schema::CombinerType::SUM)
    return sums;
  Val divisor =
      combiner == schema::CombinerType::MEAN ? total(weights) : sqrt(total(square(weights)));
  Val counts = total(broadcast(scalarOf(weights.dtype(), 1), weights.sizes()));
  return sums / select(equal(counts, 0), 1, divisor);
}

/// The rows for the keys that are found and zeros for the others, and which were found.
Vals lookUpKeys(Node &n) {
  Val wanted = ofRank(n[0], 1, "lookup tensor"), keys = ofRank(n[1], 1, "key tensor");
  Val rows = looseMax(bucketize(wanted, keys) - 1, 0);
  Val isFound = equal(gather(keys, rows), wanted), values = gather(n.stored(2), rows);
  return {select(expandAxes(isFound, range(1, values.rank())), values, 0),
          cast(isFound, DType::U8)};
}

} // namespace

void addIndexing(Lowerings &table) {
  for (auto [code, combiner] : kSegments)
    table.builtin[code] = [combiner](Node &n) {
      return combineSegments(combiner, n[0], n[1], Size(n[2]));
    };
  table.builtin.insert({
      {Code::GATHER, gatherAlong},
      {Code::GATHER_ND, [](Node &n) { return gatherNd(n.moved(), indices(n, 1)); }},
      {Code::EMBEDDING_LOOKUP, lookUp},
      {Code::EMBEDDING_LOOKUP_SPARSE, lookUpSparse},
      {Code::HASHTABLE_LOOKUP, lookUpKeys},
      {Code::SCATTER_ND,
       [](Node &n) {
         // On bool, the kernel's sum is "any".
         Combiner combiner = n.resultType() == DType::Bool ? Combiner::Max : Combiner::Sum;
         return scatter(combiner, zeros(n.resultType(), n[2]), n[0], n.stored(1));
       }},
      {Code::SPARSE_TO_DENSE,
       [](Node &n) { return sparseToDense(n[0], n[1], n.stored(2), scalar(n.stored(3))); }},
      {Code::SEGMENT_SUM,
       [](Node &n) { return combineSegments(Combiner::Sum, n[0], n[1], segmentCount(n[1])); }},
      {Code::ONE_HOT,
       [](Node &n) {
         return oneHot(n[0], Size(n[1]), scalar(n.stored(2)), scalar(n.stored(3)),
                       n.options<schema::OneHotOptions>().axis());
       }},
      {Code::REVERSE_SEQUENCE,
       [](Node &n) {
         const auto &options = n.options<schema::ReverseSequenceOptions>();
         return reverseSequence(n.moved(), n[1], options.seq_dim(), options.batch_dim());
       }},
      {Code::MATRIX_DIAG,
       [](Node &n) {
         Val x = n.stored(0);
         return Band().write(x, x.size(-1), x.size(-1), 0);
       }},
      {Code::MATRIX_SET_DIAG,
       [](Node &n) {
         Val a = n.stored(0);
         return Band().write(n.stored(1), a.size(-2), a.size(-1), a);
       }},
  });
}

} // namespace lathe::tflite::reading
