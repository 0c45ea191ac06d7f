#include "formulas/Search.h"

#include "formulas/Arrays.h"

namespace lathe {

Val isInTop(Val scores, Val targets, const Operand &count) {
  targets = expandAxes(targets, {1});
  Val isTarget = equal(targets, cast(iota(scores.size(1)), targets.dtype()));
  Val score = reduce(Combiner::Sum, select(isTarget, scores, 0), {1}, true);
  return less(cast(countTrue(greater(scores, score)), targets.dtype()), count) &
         reduce(Combiner::Max, isTarget, {1}) & reduce(Combiner::Min, isFinite(scores), {1});
}

/// Short rows are compared whole, and others halved by a binary search.
Val insertionPoints(Val rows, Val values, Binary comesBefore) {
  constexpr int64_t kLongestScan = 64;
  Size length = rows.size(1);
  if (length.isStatic() && length.value() <= kLongestScan)
    return countTrue(binary(comesBefore, expandAxes(rows, {1}), expandAxes(values, {2})));
  Vals end = whileLoop(
      {zeros(DType::I32, values.sizes()), length.val()},
      [](ArrayRef<Val> now) { return greater(now[1], 0); },
      [&](ArrayRef<Val> now) -> Vals {
        Val probe = min(now[0] + (now[1] + 1) / 2, length.val());
        Val isBefore = binary(comesBefore, gather(rows, probe - 1, 1, 1), values);
        return {select(isBefore, probe, now[0]), now[1] / 2};
      });
  return end[0];
}

Vals uniqueSlices(Val x, int64_t axis) {
  Val front = moveAxis(x, axis, 0);
  Val rows = reshape(front, {front.size(0), front.sizes().sub(1).product()});
  Val isSame = reduce(Combiner::Min, equal(expandAxes(rows, {1}), rows), {2});
  Val places = iota(rows.size(0));
  Val firsts = reduce(Combiner::Min, select(isSame, places, expandAxes(places, {1})), {1});
  Vals distinct = unique(firsts);
  return {gather(x, distinct[0], axis), distinct[1]};
}

} // namespace lathe
