// Ops that join, repeat, pad and turn.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"
#include "formulas/Rearranging.h"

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

Val interleaved(const Node &n) {
  LATHE_REQUIRE(n.call.overload == "self_int", "counts in a tensor are not supported");
  Val x = n.has("dim") ? raiseRank(n[0], 1) : flatten(n[0]);
  int64_t axis = n.has("dim") ? n.axis() : 0;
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
  if (mode != Padding::Reflect)
    return padOrCut(x, low, high, mode, fill);
  // PyTorch mirrors what it then cuts off.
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
  LATHE_REQUIRE(n.integer("n") == 1, "only first differences are supported");
  Size count = x.size(axis) - 1;
  Val later = sliceAxis(x, axis, 1, count), earlier = sliceAxis(x, axis, 0, count);
  return n.dtype == DType::Bool ? later ^ earlier : later - earlier;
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
      {"meshgrid", grids, kExact},
  };
}

} // namespace lathe::torch
