// The accelerator has no scatter and no sort, so each place is compared with each candidate.
#include "formats/tflite/devices/gpu/Routes.h"
#include "ir/rewrite/Fold.h"

namespace lathe::tflite::writer::gpu {
namespace {

using enum DType;

Route routeGather(GatherOp op) {
  Val x = op.getInput();
  if (op.getBatchAxes() > 0 || x.rank() > 4)
    return Verdict::decompose();
  int64_t count = elementCount(x.shape()), width = x.shape().back();
  if (count < kMostElements * 0.9 || op.getAxis() == x.rank() - 1 || width == 1)
    return Verdict::legal();
  auto rowsOf = [&](Val part) { return gather(part, op.getIndices(), op.getAxis()); };
  auto [first, second] = halves(x, x.rank() - 1);
  return Verdict::replace(concat({rowsOf(first), rowsOf(second)}, -1));
}

/// The kernel does not clamp its starts.
Route routeUpdate(UpdateSliceOp op) {
  Val x = op.getInput(), update = op.getUpdate();
  if (Val(op.getStarts()).constant() || x.rank() > 4)
    return Verdict::decompose();
  Val starts = max(min(op.getStarts(), shapeOf(x) - shapeOf(update)), 0);
  Val whole = raiseRank(x, 4);
  Val y = builtin(Code::DYNAMIC_UPDATE_SLICE,
                  {whole, raiseRank(update, 4), padAxis(starts, 0, 4 - x.rank(), 0)},
                  Spec(x.dtype(), whole.dims()))[0];
  return Verdict::replace(reshape(y, x.sizes()));
}

Route routeScatter(ScatterOp op) {
  Val x = op.getInput(), indices = op.getIndices();
  int64_t depth = indices.shape().back();
  int64_t count = elementCount(indices.shape().drop_back());
  int64_t height = elementCount(x.shape().take_front(depth));
  int64_t width = elementCount(x.shape().drop_front(depth));
  Combiner combiner = op.getCombiner();
  if (depth == 0 || (count == 1 && op.getInRange() && combiner == Combiner::Replace))
    return std::nullopt;
  if (static_cast<double>(count) * height * (combiner == Combiner::Replace ? 1 : width) >
      kMostElements)
    return Verdict::refuse(
        "the accelerator has no scatter, and this one is too large to spell out");
  Val places = flatPlaces(reshape(indices, {count, depth}), x.shape().take_front(depth), false);
  Val meets = equal(iota(height, 0, 2), places);
  Val rows = reshape(x, {height, width}), updates = reshape(op.getUpdates(), {count, width});
  if (combiner == Combiner::Replace) {
    Val last = reduce(Combiner::Max, select(meets, iota(count) + height, iota(height, 0, 2)), 1);
    return Verdict::replace(reshape(gather(concat({rows, updates}, 0), last), x.sizes()));
  }
  Val spread = select(expandAxes(meets, 1), transpose(updates, {1, 0}),
                      constant(identityOf(combiner, x.dtype())));
  return Verdict::replace(
      reshape(combine(combiner, rows, reduce(combiner, spread, -1)), x.sizes()));
}

/// The places of the first `count` elements of each row of the matrix `x`, in sorted order.
Val firstPlaces(Val x, int64_t count, bool descending) {
  constexpr int64_t kMostRounds = 256;
  int64_t size = x.shape()[1];
  // Of equal keys the lower number goes first, which sets NaN apart from infinity.
  Val numbers = broadcast(iota(size), x.sizes());
  if (x.dtype() == F32) {
    numbers = numbers + select(isNan(x), scalarOf(I32, descending ? -size : size), 0);
    x = select(isNan(x), kInfinity, x);
  }
  Val keys = descending ? x : x.dtype() == F32 ? -x : -1 - x;
  if (elementCount(x.shape()) <= kMostElements / 8 / size) {
    Val own = expandAxes(keys, 2), other = expandAxes(keys, 1);
    Val isAhead = greater(other, own) |
                  (equal(other, own) & less(expandAxes(numbers, 1), expandAxes(numbers, 2)));
    Val ranks = expandAxes(reduce(Combiner::Sum, cast(isAhead, I32), 2), 1);
    return reduce(Combiner::Max, select(equal(ranks, iota(count, 1, 3)), iota(size), 0), 2);
  }
  LATHE_REQUIRE(count <= kMostRounds,
                "the accelerator has no sort, and this one is too large to spell out");
  Vals places;
  Val isLeft = scalarOf(Bool, true);
  while (std::ssize(places) < count) {
    Val left = select(isLeft, keys, constant(Tensor::lowest(x.dtype())));
    Val isBest = isLeft & equal(keys, reduce(Combiner::Max, left, 1, true));
    Val first = reduce(Combiner::Min, select(isBest, numbers, 2 * size), 1, true);
    isLeft = isLeft & notEqual(numbers, first);
    places.push_back(floorMod(first, size));
  }
  return concat(places, 1);
}

/// TOPK_V2 loses elements that are equal.
Verdict firstInOrder(Val x, int64_t axis, int64_t count, bool descending) {
  x = moveAxis(x, axis, -1);
  Val rows = reshape(x.dtype() == Bool ? cast(x, I32) : x, {-1, x.size(-1)});
  Val places = reshape(firstPlaces(rows, count, descending), x.sizes().with(-1, count));
  return Verdict::replace(
      {moveAxis(gather(x, places, -1, x.rank() - 1), -1, axis), moveAxis(places, -1, axis)});
}

Route decomposeIf(bool holds) { return holds ? Route(Verdict::decompose()) : std::nullopt; }

/// The kernel loses its place if it pads the batch.
Route routePad(PadOp op) {
  Val x = op.getInput();
  bool padsBatch = x.rank() == 4 && x.shape()[0] != Val(op.getResult()).shape()[0];
  return decomposeIf(padsBatch || op.getMode() == PadMode::Symmetric);
}

} // namespace

Route routeMovement(mlir::Operation *op) {
  return llvm::TypeSwitch<mlir::Operation *, Route>(op)
      .Case([](IotaOp op) { return replaceWith(constant(constantValue(op.getResult()))); })
      .Case([](GatherOp op) { return routeGather(op); })
      .Case([](UpdateSliceOp op) { return routeUpdate(op); })
      .Case([](ScatterOp op) { return routeScatter(op); })
      .Case([](SliceOp op) { return decomposeIf(!Val(op.getStarts()).constant()); })
      .Case([](PadOp op) { return routePad(op); })
      .Case([](SortOp op) {
        Val x = op.getInput();
        return firstInOrder(x, op.getAxis(), x.shape()[op.getAxis()], op.getDescending());
      })
      .Case([](TopKOp op) {
        return firstInOrder(op.getInput(), -1, Val(op.getValues()).shape().back(), true);
      })
      .Default(std::nullopt);
}

} // namespace lathe::tflite::writer::gpu
