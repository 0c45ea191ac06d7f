// Sorting, searching, and the suppression of overlapping boxes.
#include "formulas/Search.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Boxes.h"
#include "formulas/Segments.h"

namespace lathe::tf {
namespace {

Vals greatest(const Node &n, const Size &count) {
  Vals top = topK(n[0], count);
  return {top[0], cast(top[1], n.resultType(1))};
}

template <Binary comesBefore> Val bound(const Node &n) {
  return cast(insertionPoints(n.ranked(0, 2), n.ranked(1, 2), comesBefore), n.resultType());
}

Vals distinctValues(const Node &n) {
  bool hasAxis = n.numOperands() > 1 && n[1].sizes().product() != 0;
  int64_t axis = hasAxis ? n.intOperand(1) : 0;
  Vals found = hasAxis && n[0].rank() > 1 ? uniqueSlices(n[0], axis) : unique(n.ranked(0, 1));
  Val places = cast(found[1], n.resultType(1)), counts;
  if (n.isResultUsed(2))
    counts = segmentSizes(found[1], found[0].size(axis), places.dtype());
  return n.numResults() > 2 ? Vals{found[0], places, counts} : Vals{found[0], places};
}

Vals difference(const Node &n) {
  Val isShared = reduce(Combiner::Max, equal(expandAxes(n.ranked(0, 1), {1}), n[1]), {1});
  Val kept = flatten(nonzero(~isShared));
  return {gather(n[0], kept), cast(kept, n.resultType(1))};
}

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
      each = padAxis(each, 0, 0, Size(n[2]) - each.size(0));
  if (n.numResults() == 3)
    return {kept[0], cast(kept[1], n[1].dtype()), count};
  return n.numResults() == 2 ? Vals{kept[0], count} : Vals{kept[0]};
}

Vals suppressedByClass(const Node &n) {
  Val boxes = n.ranked(0, 4), scores = n.ranked(1, 3);
  Size total =
      n.flag("pad_per_class") ? smaller(Size(n[3]), Size(n[2]) * scores.size(2)) : Size(n[3]);
  return suppressByClass(boxes, scores, Size(n[2]), total, n[4], n[5], n.flag("clip_boxes", true));
}

} // namespace

Rows searchRows() {
  return {
      {"TopK", [](const Node &n) { return greatest(n, n.integer("k")); }},
      {"TopKV2", [](const Node &n) { return greatest(n, Size(n[1])); }},
      {"InTopK",
       [](const Node &n) { return isInTop(n.ranked(0, 2), n.ranked(1, 1), n.integer("k")); }},
      {"InTopKV2", [](const Node &n) { return isInTop(n.ranked(0, 2), n.ranked(1, 1), n[2]); }},
      {"NthElement",
       [](const Node &n) { return pickAt(sort(n[0], -1, n.flag("reverse"))[0], -1, Size(n[1])); }},
      {"LowerBound", bound<Binary::Less>},
      {"UpperBound", bound<Binary::LessEqual>},
      {"Where", [](const Node &n) { return nonzero(cast(n[0], DType::Bool)); }},
      {"Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", distinctValues},
      {"ListDiff", difference},
      {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", suppressed},
      {"NonMaxSuppressionV4 NonMaxSuppressionV5", suppressed},
      {"NonMaxSuppressionWithOverlaps",
       [](const Node &n) {
         return suppressByOverlaps(n.ranked(0, 2), n.ranked(1, 1), Size(n[2]), n[3], n[4]);
       }},
      {"CombinedNonMaxSuppression", suppressedByClass},
  };
}

} // namespace lathe::tf
