#include "passes/stream/Picker.h"

#include "ir/rewrite/Fold.h"
#include "llvm/ADT/ScopeExit.h"

namespace lathe::stream {

std::optional<Place> reshaped(const Place &place, IntsRef from, IntsRef to) {
  int64_t runs = elementCount(from.take_front(place.axis)) * place.outer;
  for (auto [axis, size] : llvm::enumerate(to)) {
    if (size > runs)
      return size % runs ? std::nullopt : std::optional(Place{static_cast<int64_t>(axis), runs});
    if (size == 0 || runs % size)
      break;
    runs /= size;
  }
  return std::nullopt;
}

/// Has `change` work along an axis of the rows alone.
static Val alongRows(Vals xs, const Place &place,
                     function_ref<Val(ArrayRef<Val>, int64_t)> change) {
  if (place.outer == 1)
    return change(xs, place.axis);
  Sizes shape = xs[0].sizes();
  for (Val &x : xs)
    x = reshape(x,
                join(shape.sub(0, place.axis), Sizes{place.outer, x.size(place.axis) / place.outer},
                     shape.sub(place.axis + 1)));
  Val y = change(xs, place.axis + 1);
  return reshape(y, shape.with(place.axis, y.size(place.axis + 1) * place.outer));
}

Val rowsWithin(Val x, const Place &place, int64_t first, int64_t count) {
  return alongRows(x, place, [&](ArrayRef<Val> xs, int64_t axis) {
    return sliceAxis(xs[0], axis, first, count);
  });
}

Val joinedRows(Val a, Val b, const Place &place) { return alongRows({a, b}, place, concat); }

std::optional<SmallVector<Picks>> picksOfOperands(mlir::Operation *op, const Picks &picks,
                                                  const Rows *whole) {
  auto computation = dyn_cast<Computation>(op);
  if (!computation)
    return std::nullopt;
  SmallVector<Picks> found(op->getNumOperands());
  if (isa<ReshapeOp>(op)) {
    IntsRef from = Val(op->getResult(0)).shape(), to = Val(op->getOperand(0)).shape();
    for (const Pick &pick : picks) {
      std::optional<Place> place = reshaped(pick, from, to);
      if (!place || to[place->axis] / place->outer != from[pick.axis] / pick.outer)
        return std::nullopt;
      found[0].push_back({*place, pick.rows});
    }
    return found;
  }
  Factors factors = computation.getFactors();
  for (const Pick &pick : picks) {
    const Factors::Axis &factor = factors.results[0][pick.axis];
    if (!factors.isParallel(factor) && (pick.rows != whole || factor.empty()))
      return std::nullopt;
    for (auto [axes, own] : llvm::zip(factors.operands, found))
      if (const auto *same = llvm::find(axes, factor); same != axes.end())
        own.push_back({{same - axes.begin(), pick.outer}, pick.rows});
  }
  return found;
}

Sizes shapeFor(Sizes shape, const Picks &picks) {
  for (const Pick &pick : picks)
    shape[pick.axis] = pick.rows->count() * pick.outer;
  return shape;
}

Val Picker::at(Val x, const Picks &picks) {
  std::pair<const void *, Picks> key(x.getAsOpaquePointer(), picks);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  return known[key] = compute(x, picks);
}

Vals Picker::emit(mlir::Operation *op, const Picks &picks, ArrayRef<Picks> ofOperands, Val given,
                  unsigned replaced) {
  Vals operands;
  for (auto [x, own] : llvm::zip(op->getOperands(), ofOperands))
    operands.push_back(at(x, own));
  if (given)
    operands[replaced] = given;
  Emitter named(op->getLoc());
  // These have the sizes of their result as the last operand.
  if (isa<ReshapeOp, BroadcastOp, SliceOp>(op))
    operands.back() = shapeFor(Val(op->getResult(0)).sizes(), picks).vector();
  return reemit(op, operands);
}

Val Picker::gathered(Val x, const Picks &picks) {
  if (std::optional<double> same = picks.empty() ? std::nullopt : x.splat())
    return broadcast(scalarOf(x.dtype(), *same), shapeFor(x.sizes(), picks));
  for (const Pick &pick : picks) {
    int64_t length = x.shape()[pick.axis] / pick.outer;
    Val places = min(max(pick.rows->positions, 0), length - 1);
    if (pick.outer > 1)
      places = reshape(iota(pick.outer, 0, 2) * length + places, {pick.rows->count() * pick.outer});
    pick.rows->areCounted = true;
    x = gather(x, places, pick.axis);
  }
  return x;
}

Val Picker::compute(Val x, const Picks &picks) {
  constexpr int64_t kMaxDepth = 64, kMaxTable = 1 << 16;
  mlir::Operation *op = x.getDefiningOp();
  if (picks.empty() || !op || op->getNumResults() != 1 || depth == kMaxDepth)
    return gathered(x, picks);
  if (isa<IotaOp>(op) && picks[0].outer == 1) {
    picks[0].rows->areCounted = true;
    return min(max(picks[0].rows->positions, 0), x.shape()[0] - 1);
  }
  // A row of a reduction costs more than a table of them all.
  if (isa<ReduceOp>(op) && elementCount(x.shape()) <= kMaxTable)
    if (Tensor table = constantValue(x))
      return gathered(constant(table), picks);
  std::optional<SmallVector<Picks>> ofOperands = picksOfOperands(op, picks);
  if (!ofOperands)
    return gathered(x, picks);
  ++depth;
  llvm::scope_exit leave([&] { --depth; });
  return emit(op, picks, *ofOperands)[0];
}

} // namespace lathe::stream
