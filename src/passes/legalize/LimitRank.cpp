#include "passes/legalize/LimitRank.h"

#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

/// One of the axes that an op's data operands have once they are brought to one rank.
struct Axis {
  /// Whether the two may be merged.
  bool isLike(const Axis &other) const {
    return isParallel && other.isParallel && owners == other.owners;
  }

  bool isParallel = false;
  bool isTrivial = false;
  /// The data operands that do not broadcast along it.
  Ints owners;
};

SmallVector<Axis> axesOf(Computation op, int64_t rank) {
  Factors factors = op.getFactors();
  const Factors::Axes &result = factors.results[0];
  const Factors::Axes &frame = result.size() == rank ? result : factors.operands[0];
  SmallVector<Axis> axes(rank);
  for (auto [position, axis] : llvm::enumerate(axes)) {
    axis.isParallel = factors.isParallel(frame[position]);
    axis.isTrivial = axis.isParallel && factors.factors[frame[position][0]].size == 1;
    for (int64_t index : range(op.getNumDataOperands()))
      if (llvm::is_contained(factors.operands[index], frame[position]))
        axis.owners.push_back(index);
  }
  return axes;
}

/// Leaves out axes of size 1, and merges those that are alike: all of them, or only neighbours.
AxisMap merging(ArrayRef<Axis> axes, bool onlyNeighbours) {
  AxisMap map;
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (axis.isTrivial)
      continue;
    auto *first = onlyNeighbours && !map.groups.empty() ? &map.groups.back() : map.groups.begin();
    auto *group = std::find_if(first, map.groups.end(),
                               [&](const Ints &group) { return axes[group[0]].isLike(axis); });
    (group == map.groups.end() ? map.groups.emplace_back() : *group).push_back(position);
  }
  return map;
}

/// The sizes that `data`, all of one rank, broadcast to.
Sizes commonSizes(ArrayRef<Val> data) {
  Sizes common = data.front().sizes();
  for (Val x : data.drop_front())
    for (auto [size, own] : llvm::zip(common, x.sizes())) {
      if (size == 1 || (own.isStatic() && own != 1))
        size = own;
      else if (!size.isStatic() && own != 1 && own != size)
        size = Size(select(equal(size.val(), 1), own.val(), size.val()));
    }
  return common;
}

Replacement withMergedAxes(Computation op, ArrayRef<Val> data, ArrayRef<Axis> axes,
                           const AxisMap &map) {
  Ints kept;
  for (const Ints &group : map.groups)
    kept.append(group);
  int64_t rank = data.front().rank();
  Ints dropped = otherAxes(kept, rank), order = kept;
  llvm::sort(order);
  // The permutation among the axes that are kept.
  Ints perm = llvm::map_to_vector<6>(kept, [&](int64_t axis) -> int64_t {
    return llvm::lower_bound(order, axis) - order.begin();
  });

  Vals merged;
  for (auto [x, original] : llvm::zip(data, Vals(op->getOperands())))
    merged.push_back(original.rank() == 0 && op->hasTrait<Pointwise>()
                         ? original
                         : reshape(transpose(squeeze(x, dropped), perm), map.shape(x.sizes())));
  Replacement results = reemit(op, merged, map);
  if (!results)
    return {};

  auto spread = dyn_cast<BroadcastOp>(*op);
  auto sizeOf = [&](int64_t axis) {
    return spread ? Sizes(Val(spread.getShape()))[axis] : data[axes[axis].owners[0]].size(axis);
  };
  Ints reduced = range(rank);
  llvm::erase_if(reduced, [&](int64_t axis) { return axes[axis].isParallel; });
  for (auto [y, old] : llvm::zip(*results, Vals(op->getResults()))) {
    Sizes apart;
    for (auto [position, group] : llvm::enumerate(map.groups))
      for (int64_t axis : group)
        apart.push_back(group.size() == 1 ? y.size(position) : sizeOf(axis));
    y = expandAxes(transpose(reshape(y, apart), inversePermutation(perm)), dropped);
    y = old.rank() < rank ? squeeze(y, reduced) : y;
  }
  return results;
}

Val asVectors(Computation op, ArrayRef<Val> data) {
  Sizes shape = commonSizes(data);
  Vals flat;
  for (Val x : data)
    flat.push_back(reshape(broadcast(x, shape), {shape.product()}));
  return reshape(reemit(op, flat).front(), shape);
}

Val asOneMatrix(DenseOp op) {
  Val x = op.getInput(), weights = op.getWeights();
  Sizes rows = x.sizes().sub(0, x.rank() - 1);
  Val y = dense(reshape(x, {rows.product(), x.size(-1)}), weights, op.getBias());
  return reshape(y, join(rows, Sizes{weights.size(0)}));
}

} // namespace

Replacement limitRank(Computation op, int64_t maxRank) {
  if (auto layer = dyn_cast<DenseOp>(*op))
    return asOneMatrix(layer);
  bool isPointwise = op->hasTrait<Pointwise>();
  if (!isPointwise && !op->hasTrait<AlongAnyAxis>())
    return op.decompose();

  Vals data = dataOperandsOf(op);
  int64_t rank = std::max(data.front().rank(), Val(op->getResult(0)).rank());
  for (Val &x : data)
    x = raiseRank(x, rank);
  SmallVector<Axis> axes = axesOf(op, rank);
  for (bool onlyNeighbours : {true, false})
    if (AxisMap map = merging(axes, onlyNeighbours); map.groups.size() <= maxRank)
      return withMergedAxes(op, data, axes, map);
  return isPointwise ? Replacement(asVectors(op, data)) : op.decompose();
}

} // namespace lathe
