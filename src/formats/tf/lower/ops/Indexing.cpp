// Gathers and scatters. TensorFlow fails on an index out of range, so none need be allowed for.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Segments.h"

namespace lathe::tf {
namespace {

Val asIndices(Val x) { return x.dtype() == DType::I64 ? x : cast(x, DType::I32); }

Val gathered(const Node &n) {
  int64_t batchAxes = n.integer("batch_dims", 0), axis = n.intOperand(2);
  if (batchAxes < 0)
    batchAxes += n[1].rank();
  return gather(n[0], asIndices(n[1]), axis, batchAxes);
}

/// A vector of indices stands for a column of them.
Val scattered(const Node &n, Combiner combiner, Val x, Val indices, Val updates) {
  bool dropsBad = n.text("bad_indices_policy", "") == "IGNORE";
  if (indices.rank() == 1)
    indices = expandAxes(indices, {1});
  if (combiner == Combiner::Sum && x.dtype() == DType::Bool)
    combiner = Combiner::Max;
  return scatter(combiner, x, asIndices(indices), updates, {.inRange = !dropsBad});
}

template <Combiner combiner> Val scatteredInto(const Node &n) {
  return scattered(n, combiner, n[0], n[1], n[2]);
}

Val scatteredIntoZeros(const Node &n) {
  return scattered(n, Combiner::Sum, zeros(n[1].dtype(), n[2]), n[0], n[1]);
}

/// Under the policy IGNORE, an index out of range gives zeros.
Val gatheredByRows(const Node &n) {
  Val x = n[0], indices = asIndices(n[1]);
  if (n.text("bad_indices_policy", "") != "IGNORE")
    return gatherNd(x, indices);
  Val limits = cast(sliceAxis(shapeOf(x), 0, 0, indices.size(-1)), indices.dtype());
  Val isInside = greaterEqual(indices, 0) & less(indices, limits);
  Val picked = gatherNd(x, select(isInside, indices, 0));
  Val isValid = reduce(Combiner::Min, isInside, {-1});
  return select(expandAxes(isValid, range(isValid.rank(), picked.rank())), picked, 0);
}

/// The in-place ops wrap their row numbers.
Val rowsChanged(const Node &n, Combiner combiner, Val updates) {
  return scattered(n, combiner, n[0], floorMod(n.ranked(1, 1), n[0].size(0).val()), updates);
}

Val stitched(const Node &n) {
  int64_t count = n.numOperands() / 2;
  Sizes element = n[count].sizes().sub(n[0].rank());
  Vals places, rows;
  for (int64_t i : range(count)) {
    places.push_back(flatten(n[i]));
    rows.push_back(reshape(n[count + i], join(places.back().sizes(), element)));
  }
  Val all = concat(places, 0);
  Val empty = zeros(n[count].dtype(), join(Sizes{segmentCount(all)}, element));
  return scattered(n, Combiner::Replace, empty, all, concat(rows, 0));
}

Vals partitioned(const Node &n) {
  Val ids = flatten(n[1]);
  Val rows = reshape(n[0], join(ids.sizes(), n[0].sizes().sub(n[1].rank())));
  return usedResults(n, [&](int64_t id) { return gather(rows, flatten(nonzero(equal(ids, id)))); });
}

} // namespace

Rows indexingRows() {
  return {
      {"Gather", [](const Node &n) { return gather(n[0], n[1]); }},
      {"GatherV2", gathered},
      {"GatherNd", gatheredByRows},
      {"ScatterNd", scatteredIntoZeros},
      {"TensorScatterUpdate", scatteredInto<Combiner::Replace>},
      {"TensorScatterAdd ScatterNdNonAliasingAdd", scatteredInto<Combiner::Sum>},
      {"TensorScatterSub",
       [](const Node &n) { return scattered(n, Combiner::Sum, n[0], n[1], -n[2]); }},
      {"TensorScatterMin", scatteredInto<Combiner::Min>},
      {"TensorScatterMax", scatteredInto<Combiner::Max>},
      {"InplaceUpdate", [](const Node &n) { return rowsChanged(n, Combiner::Replace, n[2]); }},
      {"InplaceAdd", [](const Node &n) { return rowsChanged(n, Combiner::Sum, n[2]); }},
      {"InplaceSub", [](const Node &n) { return rowsChanged(n, Combiner::Sum, -n[2]); }},
      {"DynamicStitch ParallelDynamicStitch", stitched},
      {"DynamicPartition", partitioned},
  };
}

} // namespace lathe::tf
