// Ops that read or write at indices.
#include "formulas/Indexing.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"

namespace lathe::torch {
namespace {

/// x[a, :, b], where each index is a tensor of integers, a mask or None.
struct Fancy {
  explicit Fancy(const Node &n) : x(n[0]) {
    int64_t axis = 0;
    for (Val index : n.list("indices")) {
      bool isMask = index && (index.dtype() == DType::Bool || index.dtype() == DType::U8);
      Val found = isMask ? nonzero(cast(index, DType::Bool)) : Val();
      for (int64_t at : range(isMask ? index.rank() : 1)) {
        LATHE_REQUIRE(axis < x.rank(), "it has more indices than axes");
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

Val scattered(const Node &n) {
  using enum Combiner;
  constexpr Combiner kCombiners[] = {Sum, Sum, Prod, Prod, Max, Min};
  Combiner combiner =
      StringRef(n.call.op).starts_with("scatter_add") ? Sum
      : n.has("reduce")
          ? kCombiners[n.choice("reduce", {"add", "sum", "multiply", "prod", "amax", "amin"})]
          : Replace;
  Val x = n[0], indices = n["index"], values = n.typed(3), rows = elementRows(x, indices, n.axis());
  values = values.rank() == 0 ? broadcast(values, indices.sizes())
                              : slice(values, Ints(values.rank()), indices.sizes());
  if (n.has("include_self") && !n.flag("include_self"))
    x = scatter(Replace, x, rows,
                broadcast(constant(identityOf(combiner, n.dtype)), indices.sizes()),
                {.inRange = true});
  return scatter(combiner, x, rows, values, {.inRange = true});
}

/// index_copy and index_add.
template <Combiner combiner> Val atSlices(const Node &n) {
  int64_t axis = n.axis();
  Val values = n.has("alpha") ? n.typed(3) * n.typed("alpha") : n.typed(3);
  Val rows = expandAxes(fromFront(flatten(n["index"]), n[0].size(axis)), 1);
  return moveAxis(scatter(combiner, moveAxis(n[0], axis, 0), rows, moveAxis(values, axis, 0),
                          {.inRange = true}),
                  0, axis);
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
      {"index_put", put},
      {"scatter scatter_add scatter_reduce", scattered},
      {"index_copy", atSlices<Combiner::Replace>, kExact},
      {"index_add", atSlices<Combiner::Sum>},
      {"one_hot", hot},
      {"nonzero", [](const Node &n) { return nonzero(cast(n[0], DType::Bool)); }},
  };
}

} // namespace lathe::torch
