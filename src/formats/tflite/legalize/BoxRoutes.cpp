// LiteRT's kernel for suppression takes equal scores in the order of its heap, drops a box whose
// overlap equals the bound, and picks a box again unless it overlaps itself that much.
#include "formats/tflite/legalize/Routes.h"
#include "formulas/Arrays.h"
#include "formulas/Boxes.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;

/// The float after `x`, which is not negative, and no denormal. It turns a test of >= into one of
/// >.
Val justAbove(Val x) {
  return looseMax(bitcast(bitcast(abs(x), I32) + 1, F32), std::numeric_limits<float>::min());
}

/// `boxes`, with each that can suppress nothing replaced by one that lies apart from all others.
Val withAreas(Val boxes, Val bound) {
  Val sides = sliceAxis(boxes, 1, 2, 2) - sliceAxis(boxes, 1, 0, 2);
  Val area = abs(sliceAxis(sides, 1, 0, 1) * sliceAxis(sides, 1, 1, 1));
  Val counts = greater(area, 0) & less(area, select(less(bound, 1), 1e38, 0));
  Val reach = reduce(Combiner::Max, clamp(select(counts, abs(boxes), 0), 1, 1e9), {0, 1});
  Val place = cast(iota(boxes.size(0), 0, 2), F32) + constant(Tensor::of<float>({2, 2, 2.5, 2.5}));
  return select(counts, boxes, place * reach);
}

/// Padded indices, and how many are real.
Vals suppressByKernel(Val boxes, Val scores, const Size &most, Val bound, Val minScore) {
  return builtin(
      Code::NON_MAX_SUPPRESSION_V4,
      {withAreas(boxes, bound), scores, most.val(), looseMin(justAbove(bound), 1), minScore},
      {Spec(I32, {most.dim()}), Spec(I32, {})});
}

/// Gives the kernel ranks for scores, so that no two are equal. The last box gets 0, and is left
/// out.
Vals suppressByRank(Val boxes, Val scores, const Size &most, Val bound) {
  Size count = scores.size(0);
  Val order = topK(scores, count)[1], ranks = cast((count - 1).val() - iota(count), F32);
  Vals kept = suppressByKernel(gather(boxes, order), ranks, most, bound, scalarOf(F32, 0));
  return {gather(order, kept[0]), kept[1]};
}

} // namespace

Route routeSuppression(SuppressBoxesOp op) {
  Val bound = op.getMaxOverlap(), sigma = op.getSigma(), minScore = op.getMinScore();
  // Only boxes that pass take part, and one more that is never kept, so that no tensor is empty.
  auto withSpare = [](Val x, double fill) {
    return concat({x, broadcast(scalarOf(x.dtype(), fill), x.sizes().with(0, 1))}, 0);
  };
  Val passes = withSpare(greater(op.getScores(), minScore), 1);
  Val ids = cast(flatten(nonzero(passes)), I32);
  Val boxes = gather(withSpare(op.getBoxes(), 0), ids);
  Val scores = gather(withSpare(op.getScores(), -kInfinity), ids);
  Size most = smaller(larger(Size(Val(op.getMaxCount())), 0), ids.size(0));
  Size room = larger(most, 1);
  Vals kept;
  if (sigma.splat() == 0.0) {
    Vals found = op->hasAttr(kTiesByHeap) ? suppressByKernel(boxes, scores, room, bound, minScore)
                                          : suppressByRank(boxes, scores, room, bound);
    kept = {found[0], gather(scores, found[0]), found[1]};
  } else {
    Val limit = sigma.splat() > 0.0 ? scalarOf(F32, kInfinity)
                                    : select(greater(sigma, 0), kInfinity, justAbove(bound));
    kept = suppressSoftly(boxes, scores, room.val(), limit, minScore, sigma);
  }
  Size count = smaller(Size(kept[2]), most);
  return Verdict::replace(
      {sliceAxis(gather(ids, kept[0]), 0, 0, count), sliceAxis(kept[1], 0, 0, count)});
}

} // namespace lathe::tflite::writer
