#include "ir/formulas/Boxes.h"

namespace lathe {

/// The intersection over the union of box `index` and each of `boxes`.
static Val overlapsWith(Val boxes, Val index) {
  Val first = sliceAxis(boxes, 1, 0, 2), second = sliceAxis(boxes, 1, 2, 2);
  Val low = looseMin(first, second), high = looseMax(first, second);
  Val areas = reduce(Combiner::Prod, high - low, 1);
  Val sides = looseMin(high, gather(high, index)) - looseMax(low, gather(low, index));
  Val shared = reduce(Combiner::Prod, relu(sides), 1);
  return select(greater(shared, 0), shared / (areas + gather(areas, index) - shared), 0);
}

Vals suppressSoftly(Val boxes, Val scores, Val count, Val bound, Val minScore, Val sigma) {
  Val decay = select(greater(sigma, 0), -0.5 / sigma, 0);
  Vals start = {zeros(DType::I32, {Size(count)}), zeros(DType::F32, {Size(count)}),
                scalarOf(DType::I32, 0), scores};
  auto anyIsLeft = [&](ArrayRef<Val> state) {
    return less(state[2], count) & greater(reduce(Combiner::Max, state[3], 0), minScore);
  };
  Vals end = whileLoop(start, anyIsLeft, [&](ArrayRef<Val> state) {
    // A negative score rises as it decays, but keeps its turn.
    Val found = state[2], left = state[3];
    Val best = argReduce(Combiner::Max, looseMin(scores, left), 0);
    Val overlaps = overlapsWith(boxes, best);
    Val isOut =
        greaterEqual(overlaps, bound) | equal(iota(left.size(0)), best) | lessEqual(left, minScore);
    auto append = [&](Val list, Val x) {
      return updateSlice(list, expandAxes(x, 0), {Size(found)});
    };
    return Vals{append(state[0], best), append(state[1], gather(left, best)), found + 1,
                select(isOut, -kInfinity, left * exp(decay * square(overlaps)))};
  });
  end.pop_back();
  return end;
}

} // namespace lathe
