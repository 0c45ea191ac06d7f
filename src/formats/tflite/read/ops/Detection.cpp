// Non-maximum suppression, alone and as the end of an SSD detector.
#include "formats/tflite/read/ops/CustomOptions.h"
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Arrays.h"
#include "formulas/Boxes.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::tflite::reading {

namespace {

/// The float before `x`, which is not negative. It turns a test of > into one of >=.
Val justBelow(Val x) { return x * (1 - 0x1p-24) - std::numeric_limits<float>::min(); }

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

Vals detect(Node &n) {
  CustomOptions options(n);
  SmallVector<float> scales;
  for (StringRef name : {"y_scale", "x_scale", "h_scale", "w_scale"})
    scales.push_back(static_cast<float>(options.real(name)));
  return keepIfAllowed(
      n, emitAll<DetectOp>(4, n[0], n[1], n[2], scales, options.integer("num_classes"),
                           options.integer("max_detections"),
                           options.integer("max_classes_per_detection"),
                           options.integer("detections_per_class", 100),
                           options.integer("use_regular_nms", 0) != 0,
                           options.real("nms_score_threshold"), options.real("nms_iou_threshold")));
}

} // namespace

void addDetection(Lowerings &table) {
  table.builtin[Code::NON_MAX_SUPPRESSION_V4] = [](Node &n) { return suppress(n, false); };
  table.builtin[Code::NON_MAX_SUPPRESSION_V5] = [](Node &n) { return suppress(n, true); };
  table.custom["TFLite_Detection_PostProcess"] = detect;
}

} // namespace lathe::tflite::reading
