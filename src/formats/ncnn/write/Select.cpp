// ncnn has no select. Minima and maxima make one for numbers, but would spread a NaN from the side
// that is not chosen. Where there may be one, the chosen side is gathered instead.
#include "formats/ncnn/write/Gather.h"
#include "formats/ncnn/write/Routes.h"
#include "formats/ncnn/write/Term.h"
#include "ir/build/Bounds.h"

namespace lathe::ncnn {
namespace {

/// `count` parts along `axis`, each selected alone.
Val inParts(SelectOp op, int64_t axis, int64_t count) {
  Val y = op.getResult();
  Vals parts;
  for (int64_t part : range(count)) {
    int64_t start = y.shape()[axis] * part / count, end = y.shape()[axis] * (part + 1) / count;
    Vals operands(op->getOperands());
    for (Val &x : operands)
      if (x = raiseRank(x, y.rank()); x.shape()[axis] != 1)
        x = sliceAxis(x, axis, start, end - start);
    parts.push_back(reemit(op, operands).front());
  }
  return concat(parts, axis);
}

/// The axes along which the condition is the same become channels, which share their places.
Val withStaticShape(SelectOp op) {
  Val y = op.getResult(), condition = raiseRank(op.getCondition(), y.rank());
  Ints axes = solidAxes(condition), perm = join(axes, otherAxes(axes, y.rank()));
  int64_t count = elementCount(condition.shape());
  int64_t width = axes.empty() ? 1 : y.shape()[axes.back()], height = count / width;
  if (!canSample({2 * height, width})) {
    int64_t longest = llvm::max_element(condition.shape()) - condition.shape().begin();
    int64_t parts = llvm::divideCeilSigned(count, kLongestAxis / 2);
    return inParts(op, longest, std::min(parts, y.shape()[longest]));
  }
  auto side = [&](Val x) {
    return reshape(transpose(broadcast(x, y.sizes()), perm), {height, width, -1});
  };
  Val rows = iota(height, 0, 2) + cast(reshape(condition, {height, width}), DType::I32) * height;
  Val chosen = sample(concat({side(op.getWhenFalse()), side(op.getWhenTrue())}, 0),
                      {rows, broadcast(iota(width, 1, 2), {height, width})});
  return transpose(reshape(chosen, Ints(pick(y.shape(), perm))), inversePermutation(perm));
}

/// No layer broadcasts to an unknown size or counts up to one, so zeros of the result's shape do.
Val withUnknownShape(SelectOp op) {
  Val y = op.getResult();
  Ints units = otherAxes(solidAxes(y), y.rank());
  int64_t solid = y.rank() - std::ssize(units), rank = std::max<int64_t>(solid, 2);
  auto floats = [&](Val x) {
    return raiseRank(squeeze(raiseRank(cast(x, DType::F32), y.rank()), units), rank);
  };
  Val zero = raiseRank(scalarOf(DType::F32, 0), rank);
  for (Val x : op->getOperands())
    zero = zero + floats(greater(cast(x, DType::F32), 0)) * 0;
  auto ones = [&](int64_t axis) {
    return reduce(Combiner::Max, zero, otherAxes(axis, rank), true) + 1;
  };
  Vals places;
  for (int64_t axis : range(rank))
    places.push_back(zero + (scan(Combiner::Sum, ones(axis), axis) - 1));
  places[0] = places[0] + floats(op.getCondition()) * reduce(Combiner::Sum, ones(0), 0, true);
  for (Val &place : places)
    place = cast(place, DType::I32);
  auto side = [&](Val x) { return expandAxes(floats(x) + zero, rank); };
  Val chosen = sample(concat({side(op.getWhenFalse()), side(op.getWhenTrue())}, 0), places);
  return cast(expandAxes(squeeze(chosen, join(range(rank - solid), Ints{rank})), units), y.dtype());
}

Verdict judgeSelect(SelectOp op, Ranges &ranges) {
  Val y = op.getResult();
  if (!ranges.of(op.getWhenTrue()).mayBeNan && !ranges.of(op.getWhenFalse()).mayBeNan)
    return Verdict::legal();
  if (y.isStatic())
    return Verdict::replace(withStaticShape(op));
  Ints axes = solidAxes(y);
  if (axes.size() <= kMostCoordinates)
    return Verdict::replace(withUnknownShape(op));
  llvm::erase_if(axes, [&](int64_t axis) { return y.shape()[axis] == kUnknown; });
  LATHE_REQUIRE(!axes.empty(), "{0}", kFixShapes);
  int64_t shortest = std::ranges::min(axes, {}, [&](int64_t axis) { return y.shape()[axis]; });
  requireFewToUnroll(y.shape()[shortest], "slices to select from");
  return Verdict::replace(inParts(op, shortest, y.shape()[shortest]));
}

/// The gate is an infinity, so unlike a product with 0 or 1 this is exact for infinite values too.
void writeSelect(SelectOp op, Writer &writer) {
  Terms terms(op, writer);
  Term gate = (terms.of(op.getCondition()) - 0.5) * kLargestFloat * kLargestFloat;
  Term chosen = gate.apply(BinaryCode::Min, terms.of(op.getWhenTrue()));
  Term closed = -gate;
  Term other = closed.apply(BinaryCode::Min, terms.of(op.getWhenFalse()));
  terms.finish(chosen.apply(BinaryCode::Max, other));
}

} // namespace

void addSelect(Routes &routes) { routes.add(judgeSelect, writeSelect); }

} // namespace lathe::ncnn
