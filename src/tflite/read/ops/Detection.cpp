// Non-maximum suppression, alone and as the end of an SSD detector.
#include "tflite/read/ops/CustomOptions.h"
#include "tflite/read/ops/Families.h"

namespace lathe::tflite::reading {

namespace {

/// The float before `x`, which is not negative. It turns a test of > into one of >=.
Val justBelow(Val x) { return x * (1 - 0x1p-24) - std::numeric_limits<float>::min(); }

/// `x` with `fill` after it, up to `count` rows.
Val padRows(Val x, const Size &count, double fill = 0) {
  Sizes shape = x.sizes().with(0, count);
  return reshape(padAxis(x, 0, 0, count - x.size(0), fill), shape);
}

/// The intersection over the union of box `index` and each of `boxes`.
Val overlapsWith(Val boxes, Val index) {
  Val first = sliceAxis(boxes, 1, 0, 2), second = sliceAxis(boxes, 1, 2, 2);
  Val low = looseMin(first, second), high = looseMax(first, second);
  Val areas = reduce(Combiner::Prod, high - low, 1);
  Val sides = looseMin(high, gather(high, index)) - looseMax(low, gather(low, index));
  Val shared = reduce(Combiner::Prod, relu(sides), 1);
  return select(greater(shared, 0), shared / (areas + gather(areas, index) - shared), 0);
}

/// Unlike TensorFlow's, LiteRT's soft suppression keeps to the bound on overlaps too.
Vals suppressSoftly(Val boxes, Val scores, Val count, Val bound, Val minScore, Val sigma) {
  Val decay = select(greater(sigma, 0), -0.5 / sigma, 0);
  Vals start = {zeros(DType::I32, {Size(count)}), zeros(DType::F32, {Size(count)}),
                scalarOf(DType::I32, 0), scores};
  auto anyIsLeft = [&](ArrayRef<Val> state) {
    return less(state[2], count) & greater(reduce(Combiner::Max, state[3], 0), minScore);
  };
  Vals end = whileLoop(start, anyIsLeft, [&](ArrayRef<Val> state) {
    Val found = state[2], left = state[3], best = argReduce(Combiner::Max, left, 0);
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

/// The results are padded to the greatest count, and the real count follows them. Unlike
/// TensorFlow, LiteRT drops a box whose overlap equals the bound.
Vals suppress(Node &n, bool hasSigma) {
  Val boxes = ofRank(n[0], 2, "box tensor"), scores = ofRank(n[1], 1, "score tensor");
  Val count = scalar(n[2]), sigma = hasSigma ? scalar(n[5]) : scalarOf(DType::F32, 0);
  if (sigma.splat() != 0.0)
    return suppressSoftly(boxes, scores, count, scalar(n[3]), scalar(n[4]), sigma);
  Vals kept = suppressBoxes(boxes, scores, count, justBelow(scalar(n[3])), scalar(n[4]), sigma);
  Vals results = {padRows(kept[0], Size(count))};
  if (hasSigma)
    results.push_back(padRows(kept[1], Size(count)));
  results.push_back(kept[0].size(0).val());
  return results;
}

/// Rows of [ymin, xmin, ymax, xmax], from offsets to anchors of [y, x, height, width].
Val decodeBoxes(Val offsets, Val anchors, const CustomOptions &options) {
  auto scales = [&](StringRef first, StringRef second) {
    return constant(
        Tensor::of<double>({options.real(first), options.real(second)}).cast(DType::F32));
  };
  Val extent = sliceAxis(anchors, 1, 2, 2);
  Val center = sliceAxis(offsets, 1, 0, 2) / scales("y_scale", "x_scale") * extent +
               sliceAxis(anchors, 1, 0, 2);
  Val half = exp(sliceAxis(offsets, 1, 2, 2) / scales("h_scale", "w_scale")) * extent * 0.5;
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

Vals detect(Node &n) {
  CustomOptions options(n);
  Val boxes = decodeBoxes(squeeze(ofRank(n[0], 3, "box tensor"), 0),
                          ofRank(n[2], 2, "anchor tensor"), options);
  Val scores = squeeze(ofRank(n[1], 3, "score tensor"), 0);
  int64_t classes = options.integer("num_classes"), count = options.integer("max_detections");
  int64_t labels = options.integer("max_classes_per_detection");
  int64_t perClass = std::min(options.integer("detections_per_class", 100), count);
  LATHE_REQUIRE(classes > 0 && count > 0 && labels > 0 && labels <= classes && perClass > 0,
                "its counts of classes and detections are malformed");
  // The background, if it is there, comes first.
  scores = sliceAxis(scores, 1, scores.size(1) - classes, classes);

  float least = std::nextafter(static_cast<float>(options.real("nms_score_threshold")), -INFINITY);
  auto keep = [&](Val candidates, int64_t most) {
    return suppressBoxes(boxes, candidates, scalarOf(DType::I32, most),
                         scalarOf(DType::F32, options.real("nms_iou_threshold")),
                         scalarOf(DType::F32, least), scalarOf(DType::F32, 0));
  };
  Detections found = options.integer("use_regular_nms", 0)
                         ? withinClasses(scores, count, perClass, keep)
                         : acrossClasses(scores, count, labels, keep);
  auto batchOf = [&](Val rows) { return expandAxes(padRows(rows, Size(count) * labels), 0); };
  return {batchOf(gather(boxes, reshape(found.anchors, {-1}))),
          batchOf(cast(reshape(found.classes, {-1}), DType::F32)),
          batchOf(reshape(found.scores, {-1})), cast(found.anchors.size(0).vector(), DType::F32)};
}

} // namespace

void addDetection(Lowerings &table) {
  table.builtin[Code::NON_MAX_SUPPRESSION_V4] = [](Node &n) { return suppress(n, false); };
  table.builtin[Code::NON_MAX_SUPPRESSION_V5] = [](Node &n) { return suppress(n, true); };
  table.custom["TFLite_Detection_PostProcess"] = detect;
}

} // namespace lathe::tflite::reading
