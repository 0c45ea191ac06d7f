// ncnn has no sort. An element's rank is the number of those that come before it, which a few
// layers count for all pairs at once.
#include "formats/ncnn/write/Sort.h"

#include "formats/ncnn/write/Routes.h"
#include "ir/analysis/Work.h"
#include "support/Names.h"

namespace lathe::ncnn {
namespace {

/// For rows [m, n], whether element j is above element i, as [m, j, i].
Val isAbove(Val rows, bool mayBeNan) {
  auto pairs = [](Val x) { return greater(expandAxes(x, 2), expandAxes(x, 1)); };
  if (!isFloat(rows.dtype()))
    return pairs(cast(rows, rows.dtype() == DType::Bool ? DType::I32 : rows.dtype()));
  // A comparison subtracts, and ncnn flushes a subnormal difference. So the least numbers are
  // compared again at a larger scale, above which NaN has its place.
  Val magnified = clamp(rows, -0x1p-96, 0x1p-96) * 0x1p64;
  return pairs(rows) | pairs(mayBeNan ? select(isNan(rows), 1, magnified) : magnified);
}

/// The places of the first `count` elements of each sorted row.
Val firstPlaces(Val rows, int64_t count, bool descending, bool mayBeNan) {
  int64_t length = rows.shape()[1];
  double pairs = elementsIn(rows.shape()) * static_cast<double>(length);
  LATHE_REQUIRE(pairs <= kMostPairs,
                "ncnn sorts by comparing all pairs, and {0:F0} are over the limit of {1:F0}", pairs,
                kMostPairs);
  Val above = cast(isAbove(rows, mayBeNan), DType::F32), below = transpose(above, {0, 2, 1});
  Val places = cast(iota(length), DType::F32);
  Val isEarlier = cast(less(expandAxes(places, 1), places), DType::F32);
  Val comesBefore =
      relu(descending ? looseMax(above, isEarlier) - below : looseMax(below, isEarlier) - above);
  Val ranks = reduce(Combiner::Sum, comesBefore, 1, true);
  Val hasRank = equal(ranks, expandAxes(cast(iota(count), DType::F32), 1));
  return cast(reduce(Combiner::Max, cast(hasRank, DType::F32) * places, 2), DType::I32);
}

/// A long row is cut into blocks, and only the first `count` of each meet again. Equal elements
/// keep their order throughout, so the padding at the end never displaces one.
Vals greatestOfRows(Val rows, int64_t count, const Range &held) {
  int64_t block = std::max<int64_t>(2 * count, 16);
  Size height = rows.size(0);
  Val origins;
  auto keep = [&](int64_t width) {
    Val blocks = reshape(rows, {rows.sizes().product() / width, width});
    Val places = firstPlaces(blocks, count, true, held.mayBeNan);
    int64_t parts = rows.shape()[1] / width;
    places = reshape(places, {height, parts, count}) + iota(parts, 1, 3) * width;
    places = reshape(places, {height, parts * count});
    rows = gather(rows, places, 1, 1);
    origins = origins ? gather(origins, places, 1, 1) : places;
  };
  while (rows.shape()[1] > 2 * block) {
    int64_t rest = llvm::mod(-rows.shape()[1], block);
    // The lowest int32 would make small integers look too large to compare.
    rows = padAxis(rows, 1, 0, rest,
                   isInteger(rows.dtype()) ? scalarOf(rows.dtype(), held.low)
                                           : constant(identityOf(Combiner::Max, rows.dtype())));
    origins = origins ? padAxis(origins, 1, 0, rest) : origins;
    keep(block);
  }
  keep(rows.shape()[1]);
  return {rows, origins};
}

/// Runs `formula` on the rows along `axis`, as a matrix.
Verdict onRows(Val x, int64_t axis, function_ref<Vals(Val)> formula) {
  LATHE_REQUIRE(x.dim(axis).isStatic(), "{0}", kFixShapes);
  x = moveAxis(x, axis, -1);
  Sizes lead = x.sizes().sub(0, x.rank() - 1);
  Vals results = formula(reshape(x, {lead.product(), x.size(-1)}));
  for (Val &y : results)
    y = moveAxis(reshape(y, join(lead, Sizes{y.size(1)})), -1, axis);
  return Verdict::replace(results);
}

Verdict judgeSort(SortOp op, Ranges &ranges) {
  bool mayBeNan = ranges.of(op.getInput()).mayBeNan;
  return onRows(op.getInput(), op.getAxis(), [&](Val rows) -> Vals {
    Val places = firstPlaces(rows, rows.shape()[1], op.getDescending(), mayBeNan);
    return {gather(rows, places, 1, 1), places};
  });
}

Verdict judgeTopK(TopKOp op, Ranges &ranges) {
  Val x = op.getInput();
  int64_t count = Val(op.getResult(0)).shape().back();
  if (count == kUnknown)
    return Verdict::decompose();
  Range held = ranges.of(x);
  return onRows(x, x.rank() - 1, [&](Val rows) { return greatestOfRows(rows, count, held); });
}

/// The x of `bits < 0 ? bits ^ INT32_MAX : bits`, where `bits` are those of x.
Val orderedBy(Val key) {
  auto choice = key.getDefiningOp<SelectOp>();
  auto bits = choice ? choice.getWhenFalse().getDefiningOp<BitcastOp>() : BitcastOp();
  if (!bits || Val(bits.getInput()).dtype() != DType::F32 || key.dtype() != DType::I32)
    return {};
  auto takesBits = [&](BinaryOp op, double number) {
    return op && op.getLhs() == bits.getResult() && Val(op.getRhs()).splat() == number;
  };
  bool matches = takesBits(definedBy(choice.getCondition(), Binary::Less), 0) &&
                 takesBits(definedBy(choice.getWhenTrue(), Binary::Xor), INT32_MAX);
  return matches ? Val(bits.getInput()) : Val();
}

} // namespace

void sortByFloats(Function function) {
  Ranges ranges;
  function.walk([&](mlir::Operation *op) {
    Val x = isa<SortOp, TopKOp>(op) ? orderedBy(op->getOperand(0)) : Val();
    if (!x || !op->getResult(0).use_empty())
      return;
    LATHE_REQUIRE(!ranges.pastLayers(x).mayBeNan,
                  "{0} {1} has no ncnn form: XLA orders NaN by its sign, which no layer reads\n"
                  "note: jnp.argsort converts, since it puts every NaN last",
                  kindOf(op), quoted(sourceName(op->getLoc())));
    Emitter before(op);
    // -0 is below 0, so it becomes the greatest negative number.
    Val isMinusZero = equal(x, 0) & less(pow(x, -1), 0);
    Vals operands(op->getOperands());
    operands[0] = x - cast(isMinusZero, DType::F32) * double{std::numeric_limits<float>::min()};
    op->getResult(1).replaceAllUsesWith(reemit(op, operands)[1]);
  });
}

void addSort(Routes &routes) {
  routes.add(judgeSort);
  routes.add(judgeTopK);
}

} // namespace lathe::ncnn
