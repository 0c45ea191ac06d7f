#include "formats/ncnn/write/Layout.h"

#include "ir/dialect/Ops.h"
#include "passes/layout/ChooseOrders.h"

namespace lathe::ncnn {

Ints permutationOf(int64_t rank, IntsRef layout) {
  Ints real(llvm::make_filter_range(layout, [](int64_t axis) { return axis != kUnit; }));
  return join(otherAxes(real, rank), real);
}

Ints blobShape(IntsRef shape, IntsRef layout) {
  if (layout.empty())
    return {1};
  if (layout.size() > kBlobRank)
    return {llvm::is_contained(shape, kUnknown) ? kUnknown : elementCount(shape)};
  return llvm::map_to_vector<6>(layout, [&](int64_t a) { return a == kUnit ? 1 : shape[a]; });
}

Ints channelsFirst(int64_t rank) { return join(Ints{rank - 1}, range(1, rank - 1)); }

Ints including(Val x, IntsRef layout, IntsRef needed) {
  auto isIn = [](IntsRef axes) {
    return [=](int64_t axis) { return llvm::is_contained(axes, axis); };
  };
  if (llvm::all_of(needed, isIn(layout)))
    return Ints(layout);
  Ints axes(llvm::make_filter_range(layout, isIn(join(solidAxes(x), needed))));
  for (int64_t axis : needed)
    if (!llvm::is_contained(axes, axis))
      axes.insert(llvm::find_if(axes, [&](int64_t other) { return other > axis; }), axis);
  return axes;
}

Ints aligned(IntsRef layout, int64_t rank, int64_t toRank) {
  return llvm::map_to_vector<6>(layout, [&](int64_t axis) {
    return axis == kUnit ? kUnit : std::max(axis + toRank - rank, kUnit);
  });
}

std::optional<Ints> reshapedLayout(Val x, IntsRef layout, Val y) {
  Ints from = solidAxes(x), to = solidAxes(y);
  auto isSame = [&](auto pair) { return x.dim(std::get<0>(pair)) == y.dim(std::get<1>(pair)); };
  if (from.size() == to.size() && llvm::all_of(llvm::zip(from, to), isSame))
    return llvm::map_to_vector<6>(layout, [&](int64_t axis) {
      return llvm::is_contained(from, axis) ? to[llvm::find(from, axis) - from.begin()] : kUnit;
    });
  if (!x.isStatic() || !y.isStatic() || to.size() > kBlobRank)
    return std::nullopt;

  // Runs of axes on the two sides that have equal products. Each must be whole in the layout.
  std::map<int64_t, std::pair<Ints, Ints>> runs;
  for (size_t i = 0, j = 0; i < from.size();) {
    auto &[inputs, outputs] = runs[from[i]];
    for (int64_t left = 1, right = 1; inputs.empty() || left != right;)
      if (left <= right)
        left *= x.shape()[inputs.emplace_back(from[i++])];
      else
        right *= y.shape()[outputs.emplace_back(to[j++])];
  }
  Ints order = solidAxes(x, layout), result;
  for (IntsRef rest = order; !rest.empty();) {
    auto run = runs.find(rest.front());
    if (run == runs.end() ||
        rest.take_front(run->second.first.size()) != IntsRef(run->second.first))
      return std::nullopt;
    result.append(run->second.second);
    rest = rest.drop_front(run->second.first.size());
  }
  return result;
}

static std::optional<Arrangement> withChannelsFirst(mlir::Operation *op) {
  if (isa<GatherNdOp>(op)) {
    int64_t rank = Val(op->getResult(0)).rank();
    return Arrangement{Ints(llvm::reverse(range(rank))), movingAxis(rank, -1, 0)};
  }
  if (!op->hasTrait<OnImages>())
    return std::nullopt;
  Arrangement arrangement = asWritten(op);
  arrangement.front() = arrangement.back() =
      join(Ints{0}, channelsFirst(Val(op->getResult(0)).rank()));
  return arrangement;
}

llvm::DenseMap<mlir::Value, Ints> wishedLayouts(Function function) {
  llvm::DenseMap<mlir::Value, Ints> wishes;
  Arrangements chosen = chooseOrders(function.front(), {withChannelsFirst, true});
  for (mlir::Operation &op : llvm::reverse(function.front())) {
    auto found = chosen.find(&op);
    if (std::optional<Ints> perm = transposition(&op); perm && wishes.contains(op.getResult(0)))
      wishes[op.getOperand(0)] = Ints(pick(*perm, wishes.lookup(op.getResult(0))));
    else if (found != chosen.end())
      for (auto [x, order] : llvm::zip(arrangedTensors(&op), found->second))
        wishes[x] = Ints(llvm::drop_begin(order, order.size() > 1 && x.shape()[order[0]] == 1));
  }
  return wishes;
}

} // namespace lathe::ncnn
