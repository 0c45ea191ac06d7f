// Sorting, searching, and the suppression of overlapping boxes.
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Boxes.h"

namespace lathe::tf {
namespace {

Vals greatest(const Node &n, const Size &count) {
  Vals top = topK(n[0], count);
  return {top[0], cast(top[1], n.resultType(1))};
}

/// A target out of range, or a row that is not all finite, gives false.
Val isInTop(const Node &n, const Operand &count) {
  Val scores = n.ranked(0, 2), targets = expandAxes(n.ranked(1, 1), {1});
  Val isTarget = equal(targets, cast(iota(scores.size(1)), targets.dtype()));
  Val score = reduce(Combiner::Sum, select(isTarget, scores, 0), {1}, true);
  return less(cast(countTrue(greater(scores, score)), targets.dtype()), count) &
         reduce(Combiner::Max, isTarget, {1}) & reduce(Combiner::Min, isFinite(scores), {1});
}

/// Short rows are compared whole, and others halved by a binary search.
template <Binary comesBefore> Val insertionPoints(const Node &n) {
  constexpr int64_t kLongestScan = 64;
  Val rows = n.ranked(0, 2), values = n.ranked(1, 2);
  Size length = rows.size(1);
  if (length.isStatic() && length.value() <= kLongestScan)
    return cast(countTrue(binary(comesBefore, expandAxes(rows, {1}), expandAxes(values, {2}))),
                n.resultType());
  Val fromOne = padAxis(rows, 1, 1, 0);
  Vals end = whileLoop(
      {zeros(DType::I32, values.sizes()), length.val()},
      [](ArrayRef<Val> now) { return greater(now[1], 0); },
      [&](ArrayRef<Val> now) -> Vals {
        Val probe = min(now[0] + (now[1] + 1) / 2, length.val());
        Val isBefore = binary(comesBefore, gather(fromOne, probe, 1, 1), values);
        return {select(isBefore, probe, now[0]), now[1] / 2};
      });
  return cast(end[0], n.resultType());
}

/// Like `unique`, for the slices along `axis`.
Vals uniqueSlices(Val x, int64_t axis) {
  Val front = moveAxis(x, axis, 0);
  Val rows = reshape(front, {front.size(0), front.sizes().sub(1).product()});
  Val isSame = reduce(Combiner::Min, equal(expandAxes(rows, {1}), rows), {2});
  Val places = iota(rows.size(0));
  Val firsts = reduce(Combiner::Min, select(isSame, places, expandAxes(places, {1})), {1});
  Vals distinct = unique(firsts);
  return {gather(x, distinct[0], axis), distinct[1]};
}

Vals distinctValues(const Node &n) {
  bool hasAxis = n.numOperands() > 1 && n[1].sizes().product() != 0;
  int64_t axis = hasAxis ? n.intOperand(1) : 0;
  Vals found = hasAxis && n[0].rank() > 1 ? uniqueSlices(n[0], axis) : unique(n.ranked(0, 1));
  Val places = cast(found[1], n.resultType(1)), counts;
  if (n.isResultUsed(2))
    counts = combineSegments(Combiner::Sum, broadcast(scalarOf(places.dtype(), 1), places.sizes()),
                             found[1], found[0].size(axis));
  return n.numResults() > 2 ? Vals{found[0], places, counts} : Vals{found[0], places};
}

Vals difference(const Node &n) {
  Val isShared = reduce(Combiner::Max, equal(expandAxes(n.ranked(0, 1), {1}), n[1]), {1});
  Val kept = flatten(nonzero(~isShared));
  return {gather(n[0], kept), cast(kept, n.resultType(1))};
}

Val paddedTo(Val x, const Size &length) { return padAxis(x, 0, 0, length - x.size(0)); }

/// Each version of the op adds an operand.
Vals suppressed(const Node &n) {
  auto single = [](Val x) { return cast(x, DType::F32); };
  auto operand = [&](int64_t index, double fallback) {
    return index < n.numOperands() ? single(n[index]) : scalarOf(DType::F32, fallback);
  };
  Vals kept =
      suppressBoxes(single(n[0]), single(n[1]), n[2], operand(3, n.real("iou_threshold", 0.5)),
                    operand(4, std::numeric_limits<float>::lowest()), operand(5, 0));
  Val count = kept[0].size(0).val();
  if (n.flag("pad_to_max_output_size"))
    for (Val &each : kept)
      each = paddedTo(each, Size(n[2]));
  if (n.numResults() == 3)
    return {kept[0], cast(kept[1], n[1].dtype()), count};
  return n.numResults() == 2 ? Vals{kept[0], count} : Vals{kept[0]};
}

/// Suppresses within each class of each image, and then takes each image's best boxes.
Vals suppressedByClass(const Node &n) {
  Val boxes = moveAxis(n.ranked(0, 4), 2, 1), scores = moveAxis(n.ranked(1, 3), 2, 1);
  Size batch = scores.size(0), classes = scores.size(1), each = smaller(Size(n[2]), scores.size(2));
  Size total = n.flag("pad_per_class") ? smaller(Size(n[3]), Size(n[2]) * classes) : Size(n[3]);
  Vals start = {zeros(DType::F32, {batch * classes, each, 4}),
                broadcast(scalarOf(DType::F32, -kInfinity), {batch * classes, each})};
  Vals kept = forLoop(batch * classes, start, [&](Val step, ArrayRef<Val> state) -> Vals {
    Size row(step), image = row / classes, label = row % classes;
    Val own = pickAt(pickAt(boxes, 0, image), 0, label % boxes.size(1));
    Vals found = suppressBoxes(own, pickAt(pickAt(scores, 0, image), 0, label), each.val(), n[4],
                               n[5], scalarOf(DType::F32, 0));
    if (auto op = found[0].getDefiningOp<SuppressBoxesOp>())
      op->setAttr(kTiesByHeap, mlir::UnitAttr::get(op.getContext()));
    Val best = padAxis(found[1], 0, 0, each - found[1].size(0), -kInfinity);
    Val corners = gather(own, reshape(paddedTo(found[0], each), {each}));
    return {updateSlice(state[0], expandAxes(corners, {0}), {row, 0, 0}),
            updateSlice(state[1], reshape(best, {1, each}), {row, 0})};
  });
  Size found = classes * each;
  Vals top = topK(
      padAxis(reshape(kept[1], {batch, found}), 1, 0, larger(total - found, 0), -kInfinity), total);
  Val isValid = greater(top[0], -kInfinity), places = select(isValid, top[1], 0);
  Val corners = gather(reshape(kept[0], {batch, found, 4}), places, 1, 1);
  if (n.flag("clip_boxes", true))
    corners = clamp(corners, 0, 1);
  return {select(expandAxes(isValid, {2}), corners, 0), select(isValid, top[0], 0),
          cast(places / each.val(), DType::F32), countTrue(isValid)};
}

} // namespace

Rows searchRows() {
  return {
      {"TopK", [](const Node &n) { return greatest(n, n.integer("k")); }},
      {"TopKV2", [](const Node &n) { return greatest(n, Size(n[1])); }},
      {"InTopK", [](const Node &n) { return isInTop(n, n.integer("k")); }},
      {"InTopKV2", [](const Node &n) { return isInTop(n, n[2]); }},
      {"NthElement",
       [](const Node &n) { return pickAt(sort(n[0], -1, n.flag("reverse"))[0], -1, Size(n[1])); }},
      {"LowerBound", insertionPoints<Binary::Less>},
      {"UpperBound", insertionPoints<Binary::LessEqual>},
      {"Where", [](const Node &n) { return nonzero(cast(n[0], DType::Bool)); }},
      {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", distinctValues},
      {"ListDiff", difference},
      {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", suppressed},
      {"NonMaxSuppressionV4 NonMaxSuppressionV5", suppressed},
      {"CombinedNonMaxSuppression", suppressedByClass},
  };
}

} // namespace lathe::tf
