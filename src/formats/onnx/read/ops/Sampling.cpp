// Ops that read images between their pixels.
#include "formats/onnx/read/ops/Rows.h"
#include "formats/onnx/read/ops/Windows.h"
#include "formulas/GridSampling.h"
#include "formulas/Resampling.h"

namespace lathe::onnx {
namespace {

Resampling resamplingOf(const Node &n) {
  using enum ResampleMethod;
  int64_t mode = n.choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  Resampling how = {.mapping = PixelMapping::Asymmetric,
                    .method = mode == 0  ? Floor
                              : mode < 3 ? Linear
                                         : Cubic};
  if (n.opset() < 11)
    return how;
  constexpr ResampleMethod kRoundings[] = {RoundDown, RoundUp, Floor, Ceil};
  if (mode == 0)
    how.method = kRoundings[n.choice("nearest_mode",
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})];
  using enum PixelMapping;
  constexpr PixelMapping kMappings[] = {
      HalfPixel, Asymmetric, HalfPixelOrFirst, HalfPixelCentred, AlignCorners, Crop, HalfPixel};
  int64_t mapping =
      n.choice("coordinate_transformation_mode",
               {"half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric",
                "align_corners", "tf_crop_and_resize", "tf_half_pixel_for_nn"});
  how.mapping = kMappings[mapping];
  // That one lacks the last - 1/2, so to round down there is to round here.
  if (mapping + 1 == std::size(kMappings)) {
    LATHE_REQUIRE(how.method == Floor, "tf_half_pixel_for_nn is supported with nearest_mode floor");
    how.method = RoundUp;
  }
  how.cubicSlope = n.real("cubic_coeff_a", -0.75);
  how.excludesOutside = n.flag("exclude_outside");
  how.antialias = n.flag("antialias");
  how.outside = n.real("extrapolation_value", 0);
  return how;
}

/// ONNX Runtime multiplies in float32, which decides sizes such as 10 * 0.6.
Size scaled(const Size &size, Val scale) {
  if (std::optional<double> known = scale.splat();
      known && *known >= 1 && *known < 1 << 16 && *known == std::trunc(*known))
    return size * static_cast<int64_t>(*known);
  return Size(cast(floor(size.val(DType::F32) * scale), DType::I32));
}

Val resized(const Node &n) {
  Val x = n[0];
  auto given = [&](size_t index) {
    return n.has(index) && n[index].sizes().product() != 0 ? n[index] : Val();
  };
  Val scales = n.has("scales") ? constant(Tensor::of<double>(n.reals("scales")).cast(DType::F32))
                               : given(n.opset() < 11 ? 1 : 2);
  Resampling how = resamplingOf(n);
  Ints axes = n.ints("axes", range(x.rank()));
  Sizes sizes = scales ? Sizes() : n.sizes(3);
  LATHE_REQUIRE(
      normalizeAxes(axes, x.rank()).size() == axes.size() &&
          (scales ? scales.sizes().product() == axes.size() : sizes.size() == axes.size()),
      "it needs a scale or a size for each of its axes");
  Val common;
  if (int64_t policy =
          n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
      policy && !scales)
    common = reduce(
        policy == 1 ? Combiner::Min : Combiner::Max,
        cast(sizes.vector(), DType::F32) /
            cast(Sizes(pick(x.sizes(),
                            llvm::map_to_vector(
                                axes, [&](int64_t axis) { return normalizeAxis(axis, x.rank()); })))
                     .vector(),
                 DType::F32),
        0);
  SmallVector<ResampledAxis> changed;
  for (auto [at, axis] : llvm::enumerate(axes)) {
    Size from = x.size(axis);
    Val scale = scales ? pickAt(flatten(scales), 0, at) : common;
    ResampledAxis own = {normalizeAxis(axis, x.rank()),
                         scales   ? scaled(from, scale)
                         : common ? Size(cast(roundAway(from.val(DType::F32) * common), DType::I32))
                                  : sizes[at]};
    // ONNX Runtime aligns the corners of the sizes that it has rounded.
    own.scale = how.mapping == PixelMapping::AlignCorners ? Val() : scale;
    if (how.mapping == PixelMapping::Crop) {
      own.start = cast(pickAt(n[1], 0, at), DType::F32);
      own.end = cast(pickAt(n[1], 0, at + axes.size()), DType::F32);
    }
    // In opset 10, ONNX Runtime rounds up along an axis that shrinks.
    if (n.opset() == 10 && scales && how.method == ResampleMethod::Floor && !(scale.splat() >= 1)) {
      Resampling up = how;
      up.method = ResampleMethod::Ceil;
      x = ifElse(
          less(scale, 1), [&] { return Vals{resample(x, own, up)}; },
          [&] { return Vals{resample(x, own, how)}; })[0];
      continue;
    }
    changed.push_back(own);
  }
  if (isFloat(x.dtype()) || how.method < ResampleMethod::Linear)
    return resample(x, changed, how);
  Val y = resample(cast(x, DType::F32), changed, how);
  return cast(how.antialias ? round(y) : y, x.dtype());
}

Val gridSampled(const Node &n) {
  constexpr GridMethod kMethods[] = {GridMethod::Linear, GridMethod::Linear, GridMethod::Nearest,
                                     GridMethod::Cubic, GridMethod::Cubic};
  return channelsFirst(
      sampleGrid(channelsLast(n[0]), n.ranked(1, n[0].rank()),
                 kMethods[n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
                 GridBorder(n.choice("padding_mode", {"zeros", "border", "reflection"})),
                 n.flag("align_corners")));
}

Val regionsAligned(const Node &n) {
  RegionAlignment how = {.height = n.integer("output_height", 1),
                         .width = n.integer("output_width", 1),
                         .samples = n.integer("sampling_ratio", 0),
                         .scale = n.real("spatial_scale", 1),
                         .isShifted =
                             n.opset() >= 16 && n.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == 0,
                         .takesMax = n.choice("mode", {"avg", "max"}) == 1};
  return channelsFirst(alignRegions(channelsLast(n.ranked(0, 4)), n.ranked(1, 2),
                                    cast(n.ranked(2, 1), DType::I32), how));
}

Val deformed(const Node &n) {
  Val x = channelsLast(n[0]), mask = n.has(4) ? channelsLast(n[4]) : Val();
  return channelsFirst(deformedConv(x, channelsLast(n.ranked(1, x.rank())),
                                    channelsLast(n.ranked(2, x.rank())), mask,
                                    givenWindow(n, x.rank() - 2), n.integer("group", 1),
                                    n.integer("offset_group", 1), n.optional(3)));
}

} // namespace

Rows samplingRows() {
  return {
      {"Resize Upsample", resized},
      {"GridSample .GridSample", gridSampled},
      {"AffineGrid",
       [](const Node &n) {
         return affineGrid(n.ranked(0, 3), n.sizes(1).sub(2), n.flag("align_corners"));
       }},
      {"RoiAlign", regionsAligned},
      {"DeformConv", deformed},
  };
}

} // namespace lathe::onnx
