#include "formulas/Boxes.h"

#include "formulas/Arrays.h"
#include "ir/dialect/Ops.h"

namespace lathe {

namespace {

/// Each coordinate is a vector, since runtimes are slow on rows of two.
class Boxes {
public:
  explicit Boxes(Val boxes) {
    for (int64_t axis : range(2)) {
      Val first = pickAt(boxes, 1, axis), second = pickAt(boxes, 1, axis + 2);
      low.push_back(looseMin(first, second));
      high.push_back(looseMax(first, second));
    }
    areas = (high[0] - low[0]) * (high[1] - low[1]);
  }

  /// The intersection over the union of box `index` and each box, or 0 if neither has an area.
  Val overlapsWith(Val index) const {
    auto side = [&](int64_t axis) {
      return relu(looseMin(high[axis], gather(high[axis], index)) -
                  looseMax(low[axis], gather(low[axis], index)));
    };
    Val shared = side(0) * side(1), joint = areas + gather(areas, index) - shared;
    return shared / looseMax(joint, std::numeric_limits<float>::min());
  }

private:
  Vals low, high;
  Val areas;
};

Val put(Val list, Val x, Val at) { return updateSlice(list, expandAxes(x, 0), {Size(at)}); }

/// Keeps the best of the scores that are left, for as long as one is above `minScore`. `lowered`
/// gives what is left of them beside the one at an index. They have one more at the end, which is
/// out, so that there is always a best.
Vals keepInTurn(Val scores, Val count, Val minScore, function_ref<Val(Val, Val)> lowered) {
  scores = padAxis(select(greater(scores, minScore), scores, -kInfinity), 0, 0, 1, -kInfinity);
  // A negative score rises as it decays, but keeps its turn.
  auto withBest = [&](Vals state, Val left) {
    state.append({left, argReduce(Combiner::Max, looseMin(scores, left), 0)});
    return state;
  };
  Vals start = {zeros(DType::I32, {Size(count)}), zeros(DType::F32, {Size(count)}),
                scalarOf(DType::I32, 0)};
  auto anyIsLeft = [&](ArrayRef<Val> state) {
    return less(state[2], count) & greater(gather(state[3], state[4]), minScore);
  };
  Vals end = whileLoop(withBest(start, scores), anyIsLeft, [&](ArrayRef<Val> state) {
    Val found = state[2], left = state[3], best = state[4], next = lowered(left, best);
    return withBest(
        {put(state[0], best, found), put(state[1], gather(left, best), found), found + 1},
        put(next, scalarOf(DType::F32, -kInfinity), best));
  });
  end.truncate(3);
  return end;
}

/// A weight of 0 would make NaN of a box that is out.
Val decayed(Val scores, Val overlaps, Val decay) {
  return scores * looseMax(exp(decay * square(overlaps)), std::numeric_limits<float>::min());
}

Val decayOf(Val sigma) { return select(greater(sigma, 0), -0.5 / sigma, 0); }

} // namespace

Vals suppressSoftly(Val boxes, Val scores, Val count, Val bound, Val minScore, Val sigma) {
  Boxes all(padAxis(boxes, 0, 0, 1));
  Val decay = decayOf(sigma);
  return keepInTurn(scores, count, minScore, [&](Val left, Val best) {
    Val overlaps = all.overlapsWith(best), next = decayed(left, overlaps, decay);
    return bound.splat() == kInfinity ? next : select(less(overlaps, bound), next, -kInfinity);
  });
}

Vals suppressPadded(SuppressBoxesOp op) {
  Val scores = op.getScores(), sigma = op.getSigma(), decay = decayOf(sigma);
  Size most = larger(Size(Val(op.getMaxCount())), 0);
  Size room = most.isStatic() ? smaller(most, scores.size(0)) : scores.size(0);
  Boxes all(padAxis(op.getBoxes(), 0, 0, 1));
  auto lowered = [&](Val left, Val best) {
    Val overlaps = all.overlapsWith(best);
    Val isOut = greater(overlaps, op.getMaxOverlap()) & lessEqual(sigma, 0);
    return select(isOut, -kInfinity, sigma.splat() == 0 ? left : decayed(left, overlaps, decay));
  };
  Vals kept = keepInTurn(scores, larger(room, 1).val(), op.getMinScore(), lowered);
  return {sliceAxis(kept[0], 0, 0, room), sliceAxis(kept[1], 0, 0, room), min(kept[2], most.val())};
}

Val suppressByOverlaps(Val overlaps, Val scores, const Size &count, Val maxOverlap, Val minScore) {
  Size most = smaller(larger(count, 0), scores.size(0));
  Val columns = pad(overlaps, {0, 0}, {1, 1});
  Vals kept = keepInTurn(scores, larger(most, 1).val(), minScore, [&](Val left, Val best) {
    return select(greater(gather(columns, best, 1), maxOverlap), -kInfinity, left);
  });
  return sliceAxis(kept[0], 0, 0, smaller(Size(kept[2]), most));
}

Vals suppressByClass(Val boxes, Val scores, const Size &perClass, const Size &total, Val maxOverlap,
                     Val minScore, bool clips) {
  boxes = moveAxis(boxes, 2, 1);
  scores = moveAxis(scores, 2, 1);
  // The padding of the results is gathered too, so there must be a box.
  if (!scores.dim(2).isStatic() || scores.dim(2) == 0) {
    boxes = padAxis(boxes, 2, 0, 1);
    scores = padAxis(scores, 2, 0, 1, -kInfinity);
  }
  Size batch = scores.size(0), classes = scores.size(1), each = smaller(perClass, scores.size(2));
  Vals start = {zeros(DType::F32, {batch * classes, each, 4}),
                broadcast(scalarOf(DType::F32, -kInfinity), {batch * classes, each})};
  Vals kept = forLoop(batch * classes, start, [&](Val step, ArrayRef<Val> state) -> Vals {
    Size row(step), image = row / classes, label = row % classes;
    Val own = pickAt(pickAt(boxes, 0, image), 0, label % boxes.size(1));
    Vals found = suppressBoxes(own, pickAt(pickAt(scores, 0, image), 0, label), each.val(),
                               maxOverlap, minScore, scalarOf(DType::F32, 0));
    if (auto op = found[0].getDefiningOp<SuppressBoxesOp>())
      op->setAttr(kTiesByHeap, mlir::UnitAttr::get(op.getContext()));
    Val best = padAxis(found[1], 0, 0, each - found[1].size(0), -kInfinity);
    Val corners = gather(own, padRows(found[0], each));
    return {updateSlice(state[0], expandAxes(corners, {0}), {row, 0, 0}),
            updateSlice(state[1], reshape(best, {1, each}), {row, 0})};
  });
  Size found = classes * each;
  Vals top = topK(
      padAxis(reshape(kept[1], {batch, found}), 1, 0, larger(total - found, 0), -kInfinity), total);
  Val isValid = greater(top[0], -kInfinity), places = select(isValid, top[1], 0);
  Val corners = gather(reshape(kept[0], {batch, found, 4}), places, 1, 1);
  if (clips)
    corners = clamp(corners, 0, 1);
  return {select(expandAxes(isValid, {2}), corners, 0), select(isValid, top[0], 0),
          cast(places / each.val(), DType::F32), countTrue(isValid)};
}

} // namespace lathe
