// Ops that order elements, or whose results' sizes depend on them.
#include "formats/onnx/write/Routes.h"
#include "formulas/Boxes.h"

namespace lathe::onnx::writer {
namespace {

/// Places the values and the positions of a node that has both.
void placeWithPositions(Writer &w, mlir::Operation *op, Id values, Id positions) {
  w.place(op->getResult(0), values);
  w.place(op->getResult(1), w.cast(positions, I32));
}

void writeTop(Writer &w, mlir::Operation *op, Id count, int64_t axis, bool descending) {
  Ids top = w.node("TopK", {w[op->getOperand(0)], count}, 2,
                   {{"axis", axis}, {"largest", int64_t{descending}}});
  placeWithPositions(w, op, top[0], top[1]);
}

void writeSort(Writer &w, SortOp op) {
  writeTop(w, op, w.sizes(op.getInput(), op.getAxis()), op.getAxis(), op.getDescending());
}

void writeTopK(Writer &w, TopKOp op) { writeTop(w, op, w.longs(op.getCount()), -1, true); }

/// The kernel takes a scalar for a vector.
Verdict judgeNonzero(NonzeroOp op, Facts &) {
  Val x = op.getInput();
  return x.rank() > 0 ? Verdict::legal() : Verdict::replace(zeros(I64, {Size(cast(x, I32)), 0}));
}

void writeNonzero(Writer &w, NonzeroOp op) {
  w.place(op.getResult(), w.node("NonZero", w[op.getInput()]), {1, 0});
}

/// The kernel takes NaN for any value. So the others are numbered first, and each NaN gets a
/// negative number of its own.
Verdict judgeUnique(UniqueOp op, Facts &) {
  Val x = op.getInput();
  if (!isFloat(x.dtype()))
    return x.dtype() == I64 ? Verdict::legal() : Verdict::computeAs(x.dtype(), I64);
  if (std::optional<Verdict> other = retyped(x.dtype(), kReals))
    return *other;
  Vals numbers = unique(select(isNan(x), 0, x));
  guarded(numbers[0]);
  Vals keys = unique(select(isNan(x), -1 - iota(x.size(0)), numbers[1]));
  Val values = select(less(keys[0], 0), std::nan(""), gather(numbers[0], max(keys[0], 0)));
  return Verdict::replace({values, keys[1]});
}

void writeUnique(Writer &w, UniqueOp op) {
  Ids found = w.node("Unique", w[op.getInput()], 3, {{"sorted", 0}});
  placeWithPositions(w, op, found[0], found[2]);
}

/// The operator has no soft form, and fails on a bound outside [0, 1].
Verdict judgeSuppression(SuppressBoxesOp op, Facts &) {
  Vals operands(op->getOperands());
  for (Val x : operands)
    if (isFloat(x.dtype()) && x.dtype() != F32)
      return Verdict::computeAs(x.dtype(), F32);
  Val bound = op.getMaxOverlap(), sigma = op.getSigma(), scores = op.getScores();
  if (sigma.splat() == 0.0) {
    operands[3] = clamp(bound, 0, 1);
    Vals kept = reemit(op, operands);
    guarded(kept[0]);
    return Verdict::replace(kept);
  }
  Val justAbove = bound * (1 + 0x1p-23) + std::numeric_limits<float>::min();
  Size most = smaller(larger(Size(Val(op.getMaxCount())), 0), scores.size(0));
  Vals kept =
      suppressSoftly(op.getBoxes(), scores, larger(most, 1).val(),
                     select(greater(sigma, 0), kInfinity, justAbove), op.getMinScore(), sigma);
  Size count = smaller(Size(kept[2]), most);
  return Verdict::replace({sliceAxis(kept[0], 0, 0, count), sliceAxis(kept[1], 0, 0, count)});
}

/// Each row of the operator's result is a sample, a class and a box.
void writeSuppression(Writer &w, SuppressBoxesOp op) {
  auto raised = [&](Id x, IntsRef axes) { return w.node("Unsqueeze", {x, w.ints(axes)}); };
  Id scores = w[op.getScores()];
  Id rows = w.node("NonMaxSuppression",
                   {raised(w[op.getBoxes()], 0), raised(scores, {0, 1}),
                    raised(w.longs(op.getMaxCount()), 0), raised(w[op.getMaxOverlap()], 0),
                    raised(w[op.getMinScore()], 0)});
  Id kept = w.node("Gather", {rows, w.scalar(I64, 2)}, {{"axis", 1}});
  w.place(op.getIndices(), w.cast(kept, I32));
  w.place(op.getKeptScores(), w.node("Gather", {scores, kept}));
}

} // namespace

void addSearches(Routes &routes) {
  routes.add(writeSort, kSignedNumbers);
  routes.add(writeTopK, kSignedNumbers);
  routes.add(writeNonzero, {}, judgeNonzero);
  routes.add(writeUnique, {}, judgeUnique);
  routes.add(writeSuppression, {}, judgeSuppression);
}

} // namespace lathe::onnx::writer
