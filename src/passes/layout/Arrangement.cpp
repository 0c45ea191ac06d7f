#include "passes/layout/Arrangement.h"

#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

/// The order of the axes `kept`, numbered anew.
Ints restricted(IntsRef order, IntsRef kept) {
  Ints result;
  for (int64_t axis : order)
    if (const int64_t *found = llvm::find(kept, axis); found != kept.end())
      result.push_back(found - kept.begin());
  return result;
}

/// The axes that an op's results lack, of the `rank` that its other tensors have.
Ints droppedAxes(mlir::Operation *op, int64_t rank) {
  if (op->hasTrait<Pointwise>() || Val(op->getResult(0)).rank() == rank)
    return {};
  Factors factors = llvm::cast<Computation>(op).getFactors();
  return Ints(llvm::make_filter_range(
      range(rank), [&](int64_t axis) { return !factors.isParallel(factors.operands[0][axis]); }));
}

int64_t greatestRank(ArrayRef<Val> tensors) {
  return std::ranges::max(tensors, {}, &Val::rank).rank();
}

/// For an op whose tensors share their axes, but for those that broadcast or are reduced.
std::optional<Arrangement> arrangeAlike(mlir::Operation *op, size_t index, IntsRef order) {
  Vals tensors = arrangedTensors(op);
  int64_t rank = greatestRank(tensors);
  Val y = op->getResult(0);
  bool broadcasts =
      op->hasTrait<Pointwise>() && solidAxes(tensors[index], order).size() < solidAxes(y).size();
  if (std::ssize(order) != rank || broadcasts)
    return std::nullopt;
  Arrangement arrangement;
  for (Val x : llvm::drop_end(tensors, op->getNumResults()))
    arrangement.push_back(restricted(order, range(rank - x.rank(), rank)));
  arrangement.append(op->getNumResults(),
                     restricted(order, otherAxes(droppedAxes(op, rank), rank)));
  return arrangement;
}

/// The order of `to` that has the factors of `from` in the same sequence. Axes of size 1 stay where
/// they are.
std::optional<Ints> followFactors(const Factors::Axes &from, IntsRef order, Val y,
                                  const Factors::Axes &to) {
  Ints sequence, solid = solidAxes(y), result = range(y.rank());
  for (int64_t axis : order)
    sequence.append(from[axis]);
  IntsRef rest = sequence;
  for (int64_t place : solid) {
    const auto *next = llvm::find_if(to, [&](const Factors::Axis &axis) {
      return !axis.empty() && rest.take_front(axis.size()) == IntsRef(axis);
    });
    if (next == to.end())
      return std::nullopt;
    result[place] = next - to.begin();
    rest = rest.drop_front(next->size());
  }
  return result;
}

std::optional<Arrangement> arrangeReshape(ReshapeOp op, size_t index, IntsRef order) {
  Factors factors = op.getFactors();
  std::array<const Factors::Axes *, 2> axes = {factors.operands.data(), factors.results.data()};
  size_t other = 1 - index;
  std::optional<Ints> found =
      followFactors(*axes[index], order, arrangedTensors(op)[other], *axes[other]);
  if (!found)
    return std::nullopt;
  Arrangement arrangement(2, Ints(order));
  arrangement[other] = *found;
  return arrangement;
}

} // namespace

Vals arrangedTensors(mlir::Operation *op) {
  Vals tensors = dataOperandsOf(op);
  tensors.append(Vals(op->getResults()));
  return tensors;
}

Arrangement asWritten(mlir::Operation *op) {
  return llvm::map_to_vector<3>(arrangedTensors(op), [](Val x) { return range(x.rank()); });
}

Ints solidAxes(Val x, IntsRef order) {
  return Ints(llvm::make_filter_range(
      order, [&](int64_t axis) { return axis >= 0 && x.shape()[axis] != 1; }));
}

std::optional<Ints> transposition(mlir::Operation *op) {
  if (auto moved = dyn_cast<TransposeOp>(op))
    return Ints(moved.getPerm());
  if (!isa<ReshapeOp>(op))
    return std::nullopt;
  Val x = op->getOperand(0), y = op->getResult(0);
  Ints from = solidAxes(x), to = solidAxes(y);
  if (x.rank() != y.rank() || pick(x.dims(), from) != pick(y.dims(), to))
    return std::nullopt;
  return Ints(pick(join(from, otherAxes(from, x.rank())),
                   inversePermutation(join(to, otherAxes(to, y.rank())))));
}

std::optional<Arrangement> arrangeBy(mlir::Operation *op, size_t index, IntsRef order) {
  if (auto reshaped = dyn_cast<ReshapeOp>(op))
    return arrangeReshape(reshaped, index, order);
  // A writer looks for the weights of a layer, and for scales by channel, in the layer's own order.
  if (isa<QuantizeOp, DequantizeOp>(op) &&
      (Val(op->getOperand(0)).constant() || Val(op->getOperand(1)).rank() > 0))
    return std::nullopt;
  auto lookup = dyn_cast<GatherOp>(op);
  if (op->hasTrait<Pointwise>() || op->hasTrait<AlongAnyAxis>() ||
      (lookup && Val(lookup.getIndices()).rank() == 1 && lookup.getBatchAxes() == 0 &&
       !Val(lookup.getInput()).constant()))
    return arrangeAlike(op, index, order);
  bool isRows = index == 0 || index == op->getNumOperands();
  if (!isa<DenseOp>(op) || !isRows || order.back() != std::ssize(order) - 1)
    return std::nullopt;
  Arrangement arrangement = asWritten(op);
  arrangement.front() = arrangement.back() = Ints(order);
  return arrangement;
}

bool worksAgainstTheGrain(mlir::Operation *op, const Arrangement &arrangement) {
  if (!op->hasTrait<Normalizes>() && !isa<SortOp>(op))
    return false;
  Factors factors = llvm::cast<Computation>(op).getFactors();
  return !std::ranges::is_partitioned(
      solidAxes(op->getOperand(0), arrangement.front()),
      [&](int64_t axis) { return factors.isParallel(factors.operands[0][axis]); });
}

Vals emitArranged(mlir::Operation *op, const Arrangement &arrangement) {
  Vals data = arrangedTensors(op), results;
  int64_t rank = greatestRank(data);
  Ints order =
      arrangement[llvm::find_if(data, [&](Val x) { return x.rank() == rank; }) - data.begin()];
  data.truncate(data.size() - op->getNumResults());
  if (auto reshaped = dyn_cast<ReshapeOp>(op)) {
    results = reshape(transpose(data[0], arrangement.front()),
                      Sizes(pick(Sizes(Val(reshaped.getShape())), arrangement.back())));
  } else if (auto lookup = dyn_cast<GatherOp>(op)) {
    results = gather(transpose(data[0], order), lookup.getIndices(),
                     inversePermutation(order)[lookup.getAxis()]);
  } else if (isa<DenseOp>(op)) {
    data[0] = transpose(data[0], arrangement.front());
    results = reemit(op, data);
  } else {
    for (Val &x : data)
      if (x.rank() > 0 || !op->hasTrait<Pointwise>())
        x = transpose(raiseRank(x, rank), order);
    AxisMap map = AxisMap::permutation(order);
    results = *reemit(op, data, map);
    for (Val &y : results)
      y = squeeze(y, map.newAxes(droppedAxes(op, rank)));
  }
  for (Val &y : results)
    y = transpose(y, inversePermutation(arrangement.back()));
  return results;
}

} // namespace lathe
