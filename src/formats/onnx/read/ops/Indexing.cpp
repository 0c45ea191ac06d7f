// Ops that read or write at indices. A negative index counts from the back.
#include "formats/onnx/read/ops/Rows.h"
#include "ir/rewrite/Fold.h"

namespace lathe::onnx {
namespace {

Val gathered(const Node &n) {
  int64_t axis = n.axis(n[0].rank(), 0);
  return gather(n[0], fromFront(n[1], n[0].size(axis)), axis);
}

Val gatheredElements(const Node &n) { return gatherElements(n[0], n[1], n.axis(n[0].rank(), 0)); }

/// Rows of indices into the axes of `x` from `first` on.
Val rowsInto(Val x, Val indices, int64_t first) {
  int64_t depth = indices.rank() > 0 ? indices.shape().back() : kUnknown;
  LATHE_REQUIRE(depth >= 0 && first >= 0 && first + depth <= x.rank() && first < indices.rank(),
                "{0} are no indices into {1}", typeText(indices.spec()), typeText(x.spec()));
  if (holdsPlaces(indices))
    return indices;
  Val sizes = cast(x.sizes().sub(first, first + depth).vector(), indices.dtype());
  return select(less(indices, 0), indices + sizes, indices);
}

Val gatheredRows(const Node &n) {
  int64_t batchAxes = n.integer("batch_dims", 0);
  Val x = n[0], rows = rowsInto(x, n[1], batchAxes);
  if (batchAxes == 0)
    return gatherNd(x, rows);
  Sizes shape = rows.sizes().sub(0, rows.rank() - 1);
  Vals batch = llvm::map_to_vector(
      range(batchAxes), [&](int64_t axis) { return iota(shape[axis], axis, rows.rank() - 1); });
  return gatherNd(x, concat({asRows(batch, shape), cast(rows, DType::I32)}, -1));
}

Val scatterWith(const Node &n, Val rows) {
  using enum Combiner;
  constexpr Combiner kCombiners[] = {Replace, Sum, Prod, Max, Min};
  return scatter(kCombiners[n.choice("reduction", {"none", "add", "mul", "max", "min"})], n[0],
                 rows, n[2], {.inRange = true});
}

/// PyTorch exports `x[..., 2:4] = y` by listing each place. Null unless they fill a box in order.
Val assignedSlice(Val x, Val indices, Val updates) {
  constexpr int64_t kMaxOps = 64;
  Tensor table = constantValue(indices, kMaxOps);
  if (!table || table.size() == 0)
    return {};
  int64_t depth = table.dim(-1);
  Ints places = table.toVector<int64_t>(), first(IntsRef(places).take_front(depth)), extent;
  for (auto [from, to, size] : llvm::zip(first, IntsRef(places).take_back(depth), x.shape())) {
    if (from < 0 || to < from || to >= size)
      return {};
    extent.push_back(to - from + 1);
  }
  if (elementCount(extent) * depth != table.size())
    return {};
  for (int64_t at = 0; at < table.size(); at += depth)
    for (int64_t axis = depth - 1, rest = at / depth; axis >= 0; rest /= extent[axis--])
      if (places[at + axis] != first[axis] + rest % extent[axis])
        return {};
  first.resize(x.rank());
  return updateSlice(x, reshape(updates, join(Sizes(extent), x.sizes().sub(depth))), first);
}

Val scatteredRows(const Node &n) {
  Val rows = rowsInto(n[0], n[1], 0);
  Val y = n.text("reduction", "none") == "none" ? assignedSlice(n[0], n[1], n[2]) : Val();
  return y ? y : scatterWith(n, rows);
}

Val scatteredElements(const Node &n) {
  return scatterWith(n, elementRows(n[0], n[1], n.axis(n[0].rank(), 0)));
}

Val cacheUpdated(const Node &n) {
  int64_t axis = n.axis(n[0].rank(), -2);
  LATHE_REQUIRE(axis > 0, "its axis cannot be the batch");
  Val cache = moveAxis(n[0], axis, 1), update = moveAxis(n.ranked(1, cache.rank()), axis, 1);
  Val places = iota(update.size(1));
  if (n.has(2))
    places = places + expandAxes(cast(n.ranked(2, 1), DType::I32), 1);
  if (n.choice("mode", {"linear", "circular"}))
    places = floorMod(places, cache.size(1).val());
  Val rows = asRows({iota(update.size(0), 0, 2), places}, update.sizes().sub(0, 2));
  return moveAxis(scatter(Combiner::Replace, cache, rows, update, {true, true}), 1, axis);
}

Val compressed(const Node &n) {
  Val x = n.has("axis") ? n[0] : flatten(n[0]);
  return gather(x, flatten(nonzero(cast(n.ranked(1, 1), DType::Bool))), n.axis(x.rank(), 0));
}

Val hot(const Node &n) {
  Size depth(cast(n.scalar(1), DType::I64));
  Val values = reshape(n[2], {2}), indices = cast(n[0], DType::I64);
  return oneHot(n.opset() < 11 ? indices : fromFront(indices, depth), depth, pickAt(values, 0, 1),
                pickAt(values, 0, 0), n.integer("axis", -1));
}

Val nonzeros(const Node &n) {
  return moveAxis(nonzero(raiseRank(cast(n[0], DType::Bool), 1)), 0, 1);
}

} // namespace

Rows indexingRows() {
  return {
      {"Gather", gathered},
      {"GatherElements", gatheredElements},
      {"GatherND .GatherND", gatheredRows},
      {"Scatter ScatterElements", scatteredElements},
      {"ScatterND", scatteredRows},
      {"TensorScatter", cacheUpdated},
      {"Compress", compressed},
      {"OneHot", hot},
      {"NonZero", nonzeros},
      {"ReverseSequence",
       [](const Node &n) {
         return reverseSequence(n[0], n[1], n.integer("time_axis", 0), n.integer("batch_axis", 1));
       }},
  };
}

} // namespace lathe::onnx
