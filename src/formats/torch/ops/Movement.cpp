// Ops that join, repeat, pad and turn.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/Rearranging.h"
#include "formulas/Search.h"
#include "ir/build/Bounds.h"

namespace lathe::torch {
namespace {

Vals typedList(const Node &n) {
  Vals xs = n.list(0);
  LATHE_REQUIRE(!xs.empty(), "it needs tensors");
  return llvm::map_to_vector(xs, [&](Val x) { return cast(x, n.dtype); });
}

/// An empty vector goes with any rank.
Val joined(const Node &n) {
  Vals xs = typedList(n);
  Val first = xs[0];
  int64_t axis = n.integer("dim");
  llvm::erase_if(xs, [](Val x) { return x.shape() == IntsRef{0}; });
  return xs.empty() ? first : concat(xs, axis);
}

Val repeated(const Node &n) {
  Sizes counts = n.sizes(1);
  Val x = raiseRank(n[0], std::ssize(counts));
  return tile(x, join(Sizes(Ints(x.rank() - counts.size(), 1)), counts));
}

/// Each place as often as `counts` says.
Val repeatedPlaces(const Node &n, Val counts) {
  counts = cast(counts, DType::I32);
  Size total =
      n.has("output_size") ? n.size("output_size") : Size(reduce(Combiner::Sum, counts, 0));
  return squeeze(insertionPoints(expandAxes(scan(Combiner::Sum, counts, 0), 0), iota(total, 1, 2),
                                 Binary::LessEqual),
                 0);
}

/// A vector becomes a row, and a matrix one layer of three axes.
template <int64_t rank> Val atLeast(Val x) {
  return rank == 3 && x.rank() < 3 ? expandAxes(raiseRank(x, 2), 2) : raiseRank(x, rank);
}

template <int64_t rank> Vals raised(const Node &n) {
  return llvm::map_to_vector(n.list(0), atLeast<rank>);
}

/// hstack, vstack and dstack.
template <int64_t rank> Val piled(const Node &n) {
  Vals xs = llvm::map_to_vector(typedList(n), atLeast<rank>);
  return concat(xs, rank == 1 ? xs[0].rank() > 1 : rank == 2 ? 0 : 2);
}

Val asColumns(const Node &n) {
  return concat(
      llvm::map_to_vector(typedList(n),
                          [](Val x) { return x.rank() < 2 ? expandAxes(flatten(x), 1) : x; }),
      1);
}

Vals broadcastTogether(const Node &n) {
  Vals xs = n.list(0);
  Val all = scalarOf(DType::Bool, 0);
  for (Val x : xs)
    all = all & cast(x, DType::Bool);
  return llvm::map_to_vector(xs, [&](Val x) { return broadcast(x, all.sizes()); });
}

Val rotated(const Node &n) {
  Val x = n[0];
  Ints axes = n.ints("dims"), order = range(x.rank());
  LATHE_REQUIRE(axes.size() == 2, "it needs two axes");
  std::swap(order[normalizeAxis(axes[0], x.rank())], order[normalizeAxis(axes[1], x.rank())]);
  for (int64_t turns = n.integer("k") & 3; turns > 0; --turns)
    x = transpose(reverse(x, axes[1]), order);
  return x;
}

Val interleaved(const Node &n) {
  if (n.call.overload == "Tensor")
    return repeatedPlaces(n, n[0]);
  Val x = n.has("dim") ? raiseRank(n[0], 1) : flatten(n[0]);
  int64_t axis = n.has("dim") ? n.axis() : 0;
  n.passOver("output_size");
  if (n.call.overload == "self_Tensor")
    return gather(x, repeatedPlaces(n, broadcast(n["repeats"], {x.size(axis)})), axis);
  Size copies = n.size("repeats");
  Val spread = expandAxes(x, axis + 1);
  return reshape(broadcast(spread, spread.sizes().with(axis + 1, copies)),
                 x.sizes().with(axis, x.size(axis) * copies));
}

/// The amounts are pairs, from the last axis back.
Val padded(const Node &n) {
  Val x = n[0];
  Sizes amounts = n.sizes(1), low = Ints(x.rank()), high = low;
  LATHE_REQUIRE(amounts.size() % 2 == 0 && amounts.size() <= 2 * x.rank(),
                "it needs two amounts for an axis");
  for (int64_t at : range(std::ssize(amounts) / 2))
    low[x.rank() - 1 - at] = amounts[2 * at], high[x.rank() - 1 - at] = amounts[2 * at + 1];
  StringRef op = n.call.op;
  Padding mode = op == "pad"
                     ? Padding(n.choice("mode", {"constant", "reflect", "replicate", "circular"}))
                 : op.starts_with("reflection")  ? Padding::Reflect
                 : op.starts_with("replication") ? Padding::Edge
                                                 : Padding::Constant;
  Val fill = n.has("value") ? n.typed("value") : scalarOf(n.dtype, 0);
  if (mode == Padding::Constant || mode == Padding::Wrap)
    return padOrCut(x, low, high, mode, fill);
  // PyTorch mirrors or repeats what it then cuts off.
  Sizes added[] = {low, high};
  for (Size &amount : llvm::concat<Size>(added[0], added[1]))
    amount = larger(amount, 0);
  for (auto [amount, done] :
       llvm::zip(llvm::concat<Size>(low, high), llvm::concat<Size>(added[0], added[1])))
    amount = amount - done;
  return padOrCut(padOrCut(x, added[0], added[1], mode, fill), low, high, Padding::Constant, fill);
}

Val rolled(const Node &n) {
  Ints axes = n.ints("dims");
  Sizes shifts = n.sizes("shifts");
  Val x = axes.empty() ? flatten(n[0]) : n[0];
  axes.resize(std::max<size_t>(axes.size(), 1));
  LATHE_REQUIRE(axes.size() == shifts.size(), "it needs a shift for each axis");
  for (auto [axis, shift] : llvm::zip(axes, shifts))
    x = roll(x, normalizeAxis(axis, x.rank()), shift);
  return reshape(x, n[0].sizes());
}

Val differences(const Node &n) {
  Vals parts;
  for (const char *name : {"prepend", "self", "append"})
    if (n.has(name))
      parts.push_back(n.typed(name));
  int64_t axis = n.axis();
  Val x = concat(parts, axis);
  requireFewToUnroll(n.integer("n"), "differences");
  for (int64_t left = n.integer("n"); left > 0 && x.dim(axis) != 0; --left) {
    Size count = x.size(axis) - 1;
    Val later = sliceAxis(x, axis, 1, count), earlier = sliceAxis(x, axis, 0, count);
    x = n.dtype == DType::Bool ? later ^ earlier : later - earlier;
  }
  return n.integer("n") == 0 ? n[0] : x;
}

Vals grids(const Node &n) {
  Vals xs = typedList(n);
  Ints axes = range(std::ssize(xs));
  if (n.has("indexing") && n.choice("indexing", {"ij", "xy"}) && xs.size() > 1)
    std::swap(axes[0], axes[1]);
  Sizes shape = llvm::map_to_vector<6>(axes, [&](int64_t at) { return xs[at].sizes().product(); });
  for (auto [x, axis] : llvm::zip(xs, axes))
    x = broadcast(reshape(x, Sizes(Ints(axes.size(), 1)).with(axis, shape[axis])), shape);
  return xs;
}

} // namespace

Rows movementRows() {
  constexpr Row::Kind kExact = Row::Exact;
  return {
      {"cat concat concatenate", joined, kExact},
      {"stack", [](const Node &n) { return stack(typedList(n), n.integer("dim")); }, kExact},
      {"repeat tile", repeated, kExact},
      {"repeat_interleave", interleaved, kExact},
      {"pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
       "replication_pad2d replication_pad3d",
       padded, kExact},
      {"flip", [](const Node &n) { return reverse(n[0], n.ints(1)); }, kExact},
      {"roll", rolled, kExact},
      {"diff", differences},
      {"meshgrid", grids, Row::MayShare},
      {"broadcast_tensors", broadcastTogether, Row::MayShare},
      {"atleast_1d", raised<1>, Row::MayShare},
      {"atleast_2d", raised<2>, Row::MayShare},
      {"atleast_3d", raised<3>, Row::MayShare},
      {"hstack", piled<1>, kExact},
      {"vstack row_stack", piled<2>, kExact},
      {"dstack", piled<3>, kExact},
      {"column_stack", asColumns, kExact},
      {"rot90", rotated, kExact},
      {"flipud", [](const Node &n) { return reverse(n[0], 0); }, kExact},
      {"fliplr", [](const Node &n) { return reverse(n[0], 1); }, kExact},
  };
}

} // namespace lathe::torch
