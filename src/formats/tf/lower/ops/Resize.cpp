#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Resampling.h"
#include "formulas/Warp.h"

namespace lathe::tf {
namespace {

Coordinates coordinatesIn(const Node &n) {
  return coordinatesOf(n.flag("align_corners"), n.flag("half_pixel_centers"));
}

/// A gradient op has the image that was resized in the place of the new size, and gives its type.
Val alongBothAxes(const Node &n, function_ref<Val(Val, int64_t, const Size &)> resampleAxis) {
  bool hasImage = isFloat(n[1].dtype());
  Sizes size = hasImage ? n.ranked(1, 4).sizes().sub(1, 3) : n.sizesOperand(1, 2);
  Val x = cast(n.ranked(0, 4), n.resultType() == DType::F64 ? DType::F64 : DType::F32);
  return cast(resampleAxis(resampleAxis(x, 1, size[0]), 2, size[1]), n.resultType());
}

template <auto resampleAxis> Val resampled(const Node &n) {
  return alongBothAxes(n, [&](Val x, int64_t axis, const Size &to) {
    return resampleAxis(x, axis, to, coordinatesIn(n));
  });
}

template <auto resampleAxis> Val scaledAndTranslated(const Node &n) {
  return alongBothAxes(n, [&](Val x, int64_t axis, const Size &to) {
    return resampleAxis(x, axis, to, pickAt(n[2], 0, axis - 1), pickAt(n[3], 0, axis - 1),
                        n.text("kernel_type", "lanczos3").lower(), n.flag("antialias", true));
  });
}

bool cropsNearest(const Node &n) {
  return n.choice("method", {"bilinear", "nearest"}, "bilinear") == 1;
}

Val cropImageGradient(const Node &n) {
  return cast(cropAndResizeGradient(n.ranked(0, 4), n.ranked(1, 2), n.ranked(2, 1),
                                    n.sizesOperand(3, 4), cropsNearest(n)),
              n.resultType());
}

Val cropBoxGradient(const Node &n) {
  return cropAndResizeBoxGradient(n.ranked(0, 4), cast(n.ranked(1, 4), DType::F32), n.ranked(2, 2),
                                  n.ranked(3, 1));
}

Val resized(const Node &n, Val image, Interpolation interpolation) {
  return resize(image, n.sizesOperand(1, 2), interpolation, coordinatesIn(n));
}

Val cropped(const Node &n) {
  return cropAndResize(cast(n.ranked(0, 4), DType::F32), n.ranked(1, 2), n.ranked(2, 1),
                       n.sizesOperand(3, 2), cropsNearest(n), n.real("extrapolation_value", 0));
}

Val projected(const Node &n) {
  DType given = n[0].dtype(), working = given == DType::F64 ? given : DType::F32;
  Val outside = n.numOperands() > 3 ? cast(n[3], working) : scalarOf(working, 0);
  auto border =
      Border(n.choice("fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}, "CONSTANT"));
  return cast(projectImages(cast(n.ranked(0, 4), working), n.ranked(1, 2), n.sizesOperand(2, 2),
                            n.choice("interpolation", {"BILINEAR", "NEAREST"}) == 1, border,
                            outside),
              given);
}

} // namespace

Rows resizeRows() {
  return {
      {"ResizeBilinear",
       [](const Node &n) { return resized(n, cast(n[0], DType::F32), Interpolation::Linear); }},
      {"ResizeNearestNeighbor",
       [](const Node &n) { return resized(n, n[0], Interpolation::Nearest); }},
      {"ResizeBicubic", resampled<resampleByCubicTable>},
      {"ResizeArea", resampled<resampleByArea>},
      {"ResizeBilinearGrad", resampled<linearResizeGradient>},
      {"ResizeNearestNeighborGrad", resampled<nearestResizeGradient>},
      {"ResizeBicubicGrad", resampled<cubicTableGradient>},
      {"ScaleAndTranslate", scaledAndTranslated<scaleAndTranslate>},
      {"ScaleAndTranslateGrad", scaledAndTranslated<scaleAndTranslateGradient>},
      {"CropAndResizeGradImage", cropImageGradient},
      {"CropAndResizeGradBoxes", cropBoxGradient},
      {"CropAndResize", cropped},
      {"ImageProjectiveTransformV2 ImageProjectiveTransformV3", projected},
  };
}

} // namespace lathe::tf
