#include "formulas/Arrays.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/ops/Kernels.h"

namespace lathe {
namespace {

/// Rows of [ymin, xmin, ymax, xmax], from offsets to anchors of [y, x, height, width].
Val decodeBoxes(Val offsets, Val anchors, ArrayRef<float> scales) {
  auto scaled = [&](int64_t first) {
    return sliceAxis(offsets, 1, first, 2) / constant(Tensor::of(scales.slice(first, 2)));
  };
  Val extent = sliceAxis(anchors, 1, 2, 2);
  Val center = scaled(0) * extent + sliceAxis(anchors, 1, 0, 2);
  Val half = exp(scaled(2)) * extent * 0.5;
  return concat({center - half, center + half}, 1);
}

/// The anchors, classes and scores of what was found, best first.
struct Detections {
  Val anchors, classes, scores;
};
using Suppress = function_ref<Vals(Val scores, int64_t count)>;

/// Suppresses among all anchors by their best class, and gives each one's `labels` best classes.
Detections acrossClasses(Val scores, int64_t count, int64_t labels, Suppress keep) {
  Val anchors = keep(reduce(Combiner::Max, scores, 1), count)[0];
  Vals best = topK(gather(scores, anchors), labels);
  return {broadcast(expandAxes(anchors, 1), best[0].sizes()), best[1], best[0]};
}

/// Suppresses within each class, and keeps the best of all.
Detections withinClasses(Val scores, int64_t count, int64_t perClass, Suppress keep) {
  Sizes shape = {scores.size(1), perClass};
  Vals none = {zeros(DType::I32, shape), zeros(DType::F32, shape), scalarOf(DType::I32, 0)};
  Vals found = forLoop(shape[0], none, [&](Val label, ArrayRef<Val> all) {
    Vals kept = keep(pickAt(scores, 1, Size(label)), perClass);
    auto put = [&](Val rows, Val row) {
      return updateSlice(rows, expandAxes(row, 0), {Size(label), 0});
    };
    return Vals{put(all[0], padRows(kept[0], perClass)),
                put(all[1], padRows(kept[1], perClass, -kInfinity)),
                all[2] + kept[0].size(0).val()};
  });
  Vals best = topK(reshape(found[1], {-1}), smaller(Size(found[2]), count));
  return {gather(reshape(found[0], {-1}), best[1]), best[1] / perClass, best[0]};
}

} // namespace

Specs DetectOp::infer(Shapes op) {
  const Spec &offsets = op.getOffsets(), &scores = op.getScores();
  requireRank(offsets, 3, "the box tensor");
  requireRank(scores, 3, "the score tensor");
  auto isFloats = [](const Spec &x, const Dims &shape) { return x.fits(Spec(DType::F32, shape)); };
  auto isBelow = [](const Dim &size, int64_t least) {
    return size.isStatic() && size.value() < least;
  };
  LATHE_REQUIRE(isFloats(offsets, {1, Dim(), Dim()}) && !isBelow(offsets.dim(2), 4) &&
                    isFloats(scores, {1, offsets.dim(1), Dim()}) &&
                    isFloats(op.getAnchors(), {offsets.dim(1), 4}) && op.getScales().size() == 4,
                "its boxes {0}, scores {1} and anchors {2} do not fit", typeText(offsets),
                typeText(scores), typeText(op.getAnchors()));
  auto isCount = [](int64_t count) { return count > 0 && llvm::isInt<32>(count); };
  LATHE_REQUIRE(llvm::all_of(Ints{op.getClasses(), op.getCount(), op.getLabels(), op.getPerClass()},
                             isCount) &&
                    op.getLabels() <= op.getClasses() && !isBelow(scores.dim(2), op.getClasses()),
                "its counts of classes and detections are malformed");
  int64_t rows = op.getCount() * op.getLabels();
  Spec list(DType::F32, {1, rows});
  return {Spec(DType::F32, {1, rows, 4}), list, list, Spec(DType::F32, {1})};
}

Replacement DetectOp::decompose() {
  Val boxes = decodeBoxes(squeeze(getOffsets(), 0), getAnchors(), getScales());
  Val scores = squeeze(getScores(), 0);
  int64_t classes = getClasses(), count = getCount(), labels = getLabels();
  // The background, if it is there, comes first.
  scores = sliceAxis(scores, 1, scores.size(1) - classes, classes);

  float least = std::nextafter(static_cast<float>(getMinScore()), -INFINITY);
  auto keep = [&](Val candidates, int64_t most) {
    return suppressBoxes(boxes, candidates, scalarOf(DType::I32, most),
                         scalarOf(DType::F32, getMaxOverlap()), scalarOf(DType::F32, least),
                         scalarOf(DType::F32, 0));
  };
  Detections found = getByClass()
                         ? withinClasses(scores, count, std::min(getPerClass(), count), keep)
                         : acrossClasses(scores, count, labels, keep);
  auto batchOf = [&](Val rows) { return expandAxes(padRows(rows, Size(count) * labels), 0); };
  return Vals{batchOf(gather(boxes, reshape(found.anchors, {-1}))),
              batchOf(lathe::cast(reshape(found.classes, {-1}), DType::F32)),
              batchOf(reshape(found.scores, {-1})),
              lathe::cast(found.anchors.size(0).vector(), DType::F32)};
}

} // namespace lathe
