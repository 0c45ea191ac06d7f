// Ops that read or write at indices.
#include "formulas/Indexing.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"

namespace lathe::torch {
namespace {

/// x[a, :, b], where each index is a tensor of integers, a mask or None.
struct Fancy {
  /// If it `clamps`, an index may be out of range.
  explicit Fancy(const Node &n, bool clamps = false) : x(n[0]) {
    int64_t axis = 0;
    for (Val index : n.list("indices")) {
      bool isMask = index && (index.dtype() == DType::Bool || index.dtype() == DType::U8);
      Val found = isMask ? nonzero(cast(index, DType::Bool)) : Val();
      for (int64_t at : range(isMask ? index.rank() : 1)) {
        LATHE_REQUIRE(axis < x.rank(), "it has more indices than axes");
        if (index && clamps)
          index = min(max(index, -x.size(axis).val(index.dtype())),
                      (x.size(axis) - 1).val(index.dtype()));
        if (index) {
          columns.push_back(isMask ? pickAt(found, 1, at) : fromFront(index, x.size(axis)));
          axes.push_back(axis);
        }
        ++axis;
      }
    }
    LATHE_REQUIRE(!axes.empty(), "it needs indices");
    Val all = cast(columns[0], DType::I32);
    for (Val column : llvm::drop_begin(columns))
      all = all + cast(column, DType::I32);
    shape = all.sizes();
    order = join(axes, otherAxes(axes, x.rank()));
    // The indices' axes stay in place if those that they index are neighbours, and else come first.
    int64_t rank = all.rank(), before = axes.back() - axes[0] < axes.size() ? axes[0] : 0;
    placed = join(range(rank, rank + before), range(rank),
                  range(rank + before, rank + x.rank() - std::ssize(axes)));
  }

  Val read() const {
    return axes.size() == 1
               ? gather(x, columns[0], axes[0])
               : transpose(gatherNd(transpose(x, order), asRows(columns, shape)), placed);
  }

  Val write(Combiner combiner, Val values) const {
    Val front = transpose(x, order);
    Sizes sizes = join(shape, front.sizes().sub(std::ssize(axes)));
    if (int64_t spare = values.rank() - std::ssize(sizes); spare > 0)
      values = squeeze(values, range(spare));
    values = transpose(broadcast(values, pick(sizes, placed)), inversePermutation(placed));
    return transpose(scatter(combiner, front, asRows(columns, shape), values, {.inRange = true}),
                     inversePermutation(order));
  }

  Val x;
  Vals columns;
  Sizes shape;
  Ints axes, order, placed;
};

Val put(const Node &n) {
  Vals indices = n.list("indices");
  Val x = n[0], values = n.typed("values"), mask = indices.size() == 1 ? indices[0] : Val();
  bool adds = n.flag("accumulate");
  if (mask && mask.dtype() == DType::Bool && values.rank() == 0 && !adds && mask.rank() <= x.rank())
    return select(expandAxes(mask, range(mask.rank(), x.rank())), values, x);
  return Fancy(n).write(adds ? Combiner::Sum : Combiner::Replace, values);
}

/// Writes `values` to the `rows` of `x`, as the op's name or its `reduce` says.
Val merged(const Node &n, Val x, Val rows, Val values) {
  using enum Combiner;
  constexpr Combiner kCombiners[] = {Sum, Sum, Prod, Prod, Max, Min, Mean};
  Combiner how = StringRef(n.call.op).contains("_add") ? Sum
                 : n.has("reduce")
                     ? kCombiners[n.choice(
                           "reduce", {"add", "sum", "multiply", "prod", "amax", "amin", "mean"})]
                     : Replace;
  Combiner combiner = how == Mean ? Sum : how;
  auto into = [&](Val start, Val updates) {
    if (n.has("include_self") && !n.flag("include_self"))
      start = scatter(Replace, start, rows,
                      broadcast(constant(identityOf(combiner, n.dtype)), values.sizes()),
                      {.inRange = true});
    return scatter(combiner, start, rows, updates, {.inRange = true});
  };
  if (how != Mean)
    return into(x, values);
  Val one = scalarOf(n.dtype, 1),
      counts = into(broadcast(one, x.sizes()), broadcast(one, values.sizes()));
  return isFloat(n.dtype) ? into(x, values) / counts : floorDiv(into(x, values), counts);
}

Val scattered(const Node &n) {
  Val indices = n["index"], values = n.typed(3);
  values = values.rank() == 0 ? broadcast(values, indices.sizes())
                              : slice(values, Ints(values.rank()), indices.sizes());
  return merged(n, n[0], elementRows(n[0], indices, n.axis()), values);
}

Val atSlices(const Node &n) {
  int64_t axis = n.axis();
  Val values = n.has("alpha") ? n.typed(3) * n.typed("alpha") : n.typed(3);
  Val rows = expandAxes(fromFront(flatten(n["index"]), n[0].size(axis)), 1);
  return moveAxis(merged(n, moveAxis(n[0], axis, 0), rows, moveAxis(values, axis, 0)), 0, axis);
}

Val filledSlices(const Node &n) {
  Val x = n[0];
  Size length = x.size(n.axis());
  Val isNamed = reduce(
      Combiner::Max,
      equal(iota(length, 0, 2), cast(fromFront(flatten(n["index"]), length), DType::I32)), 1);
  return select(along(isNamed, n.axis(), x.rank()), n.typed("value"), x);
}

Val alongAxis(const Node &n) {
  Val x = n[0], indices = n[1];
  if (!n.has("dim"))
    return gather(flatten(x), fromFront(flatten(indices), x.sizes().product()));
  int64_t axis = n.axis();
  Sizes shape = (cast(sliceAxis(x, axis, 0, 1), indices.dtype()) + indices).sizes();
  return gatherElements(broadcast(x, shape.with(axis, x.size(axis))), broadcast(indices, shape),
                        axis);
}

/// The first two arguments as vectors, after they have been broadcast.
std::tuple<Val, Val, Sizes> withMask(const Node &n) {
  Sizes shape = select(n[1], n[0], n[0]).sizes();
  return {flatten(broadcast(n[0], shape)), flatten(broadcast(n[1], shape)), shape};
}

Val masked(const Node &n) {
  auto [x, mask, shape] = withMask(n);
  return gatherNd(x, nonzero(mask));
}

Val filledInOrder(const Node &n) {
  auto [x, mask, shape] = withMask(n);
  Val places = scan(Combiner::Sum, cast(mask, DType::I32), 0);
  return reshape(select(mask, gather(padAxis(flatten(n[2]), 0, 1, 0), places), x), shape);
}

Val hot(const Node &n) {
  Size classes = n.size("num_classes");
  LATHE_REQUIRE(classes != -1, "it needs num_classes");
  return oneHot(n[0], classes, scalarOf(n.dtype, 1), scalarOf(n.dtype, 0), -1);
}

} // namespace

Rows indexingRows() {
  constexpr Row::Kind kExact = Row::Exact;
  return {
      {"embedding", [](const Node &n) { return gather(n[0], n[1]); }, kExact},
      {"index_select", [](const Node &n) { return gather(n[0], flatten(n["index"]), n.axis()); },
       kExact},
      {"gather", [](const Node &n) { return gatherElements(n[0], n["index"], n.axis()); }, kExact},
      {"index _unsafe_index", [](const Node &n) { return Fancy(n).read(); }, kExact},
      {"index_put _unsafe_index_put", put},
      {"scatter scatter_add scatter_reduce", scattered},
      {"index_add index_copy index_reduce", atSlices},
      {"one_hot", hot},
      {"nonzero argwhere", [](const Node &n) { return nonzero(cast(n[0], DType::Bool)); }},
      {"index_fill", filledSlices, kExact},
      {"take",
       [](const Node &n) { return gather(flatten(n[0]), fromFront(n[1], n[0].sizes().product())); },
       kExact},
      {"take_along_dim", alongAxis, kExact},
      {"masked_select", masked, kExact},
      {"masked_scatter", filledInOrder, kExact},
      {"_unsafe_masked_index",
       [](const Node &n) { return select(n["mask"], Fancy(n, true).read(), n.typed("fill")); },
       kExact},
  };
}

} // namespace lathe::torch
