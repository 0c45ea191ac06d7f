// Convolutions, and ops that move or blend the pixels of images.
#include "formats/torch/ops/Rows.h"
#include "formats/torch/ops/Windows.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/GridSampling.h"
#include "formulas/Resampling.h"
#include "formulas/Sliding.h"
#include "ir/build/Bounds.h"

namespace lathe::torch {
namespace {

Val convolved(const Node &n) {
  Val filter = n[1], bias = n.optional("bias");
  int64_t rank = channelsLast(filter).rank() - 2, groups = n.integer("groups");
  return onImage(n[0], rank, [&](Val x) {
    Ints extent = extentOf(filter, x), added = perAxis(n, "output_padding", rank, 0);
    Window window = windowOf(n, rank);
    if (n.flag("transposed") || StringRef(n.call.op).starts_with("conv_transpose")) {
      for (auto [high, more] : llvm::zip(window.high, added))
        high -= more;
      return convTranspose(x, spreadingFilter(filter, groups), window, groups, bias);
    }
    if (n.call.overload == "padding" && n.choice("padding", {"valid", "same"}))
      window = window.withSamePadding(ArrayRef<Dim>(x.dims()).slice(1, rank), extent);
    return fittingConv(x, channelsLast(filter), window, groups, bias);
  });
}

/// PyTorch multiplies by the inverse of the scale in float32, and that decides at whole numbers.
Val nearest(Val x, int64_t axis, const Size &to, std::optional<double> scale, double offset) {
  Size from = x.size(axis);
  Val step = scale ? scalarOf(DType::F32, 1 / *scale) : from.val(DType::F32) / to.val(DType::F32);
  Val places = cast(floor((cast(iota(to), DType::F32) + offset) * step), DType::I32);
  return gather(x, min(places, (from - 1).val()), axis);
}

Val upsampled(const Node &n) {
  constexpr int64_t kLargestExactFactor = 16;
  Val x = n[0];
  StringRef op = n.call.op;
  int64_t rank = rankIn(n);
  bool isNearest = op.contains("nearest"), smooths = op.ends_with("_aa");
  Resampling how = {.mapping = isNearest                 ? PixelMapping::Asymmetric
                               : n.flag("align_corners") ? PixelMapping::AlignCorners
                                                         : PixelMapping::HalfPixel,
                    .method = isNearest              ? ResampleMethod::Floor
                              : op.contains("cubic") ? ResampleMethod::Cubic
                                                     : ResampleMethod::Linear,
                    .cubicSlope = smooths ? -0.5 : -0.75,
                    .excludesOutside = smooths,
                    .antialias = smooths};
  Sizes sizes = n.sizes("output_size");
  ArrayRef<Atom> factors = n.has("scale_factors") ? n.atoms("scale_factors") : ArrayRef<Atom>();
  LATHE_REQUIRE(x.rank() == rank + 2 && std::max(sizes.size(), factors.size()) == rank &&
                    (sizes.empty() || factors.empty()),
                "it needs a size or a scale for each axis");
  LATHE_REQUIRE(isNearest || isFloat(n.dtype), "blending integers is not supported");
  LATHE_REQUIRE(!smooths || how.mapping == PixelMapping::HalfPixel,
                "antialiasing with aligned corners is not supported");
  SmallVector<ResampledAxis> axes;
  for (int64_t at : range(rank)) {
    const char *own =
        rank == 1 ? "scales" : std::array{"scales_d", "scales_h", "scales_w"}[at + 3 - rank];
    std::optional<double> scale = !factors.empty() ? factors[at].real
                                  : n.has(own)     ? std::optional(n.real(own))
                                                   : std::nullopt;
    LATHE_REQUIRE(!scale || (*scale > 0 && *scale < kMaxSize),
                  "its scales must be positive, and known at export");
    Size from = x.size(at + 2);
    bool isWhole = scale && *scale == std::trunc(*scale);
    Size to = !sizes.empty() ? sizes[at]
              : isWhole      ? from * static_cast<int64_t>(*scale)
                             : Size(cast(floor(from.val(DType::F64) * *scale), DType::I32));
    auto growsBy = [&](int64_t factor) {
      return from.dim() * factor == to.dim() && (!scale || *scale == static_cast<double>(factor));
    };
    bool repeats = llvm::any_of(range(1, kLargestExactFactor + 1), growsBy);
    // PyTorch's kernels take short cuts there, each in its own way.
    LATHE_REQUIRE(repeats || !scale || (to != from && (!isNearest || to != from * 2)),
                  "a scale of {0} that rounds to a whole one is not supported", scale.value_or(0));
    if (isNearest && !repeats)
      x = nearest(x, at + 2, to, scale, op.contains("exact") ? 0.5 : 0);
    else
      axes.push_back({at + 2, to,
                      scale && !repeats && how.mapping != PixelMapping::AlignCorners
                          ? scalarOf(DType::F32, *scale)
                          : Val()});
  }
  return resample(x, axes, how);
}

Val sampled(const Node &n) {
  constexpr GridMethod kMethods[] = {GridMethod::Linear, GridMethod::Nearest, GridMethod::Cubic};
  int64_t method = n.integer("interpolation_mode"), border = n.integer("padding_mode");
  LATHE_REQUIRE(method >= 0 && method < 3 && border >= 0 && border < 3, "its modes are unknown");
  return channelsFirst(sampleGrid(channelsLast(n[0]), n[1], kMethods[method], GridBorder(border),
                                  n.flag("align_corners")));
}

template <bool toSpace> Val shuffled(const Node &n) {
  int64_t block = n.integer(1);
  return onImage(
      n[0], 2, [&](Val x) { return toSpace ? pixelShuffle(x, block) : pixelUnshuffle(x, block); });
}

Val columns(const Node &n) {
  Ints extent = perAxis(n, "kernel_size", 2);
  return onImage(n[0], 2, [&](Val x) {
    Val taps = stack(windowTaps(x, extent, windowOf(n, 2)), -1);
    return reshape(taps, {taps.size(0), taps.count({1, 2}), taps.count({3, 4})});
  });
}

Val folded(const Node &n) {
  Val y = sumOfColumns(raiseRank(n[0], 3), n.sizes("output_size"), perAxis(n, "kernel_size", 2),
                       windowOf(n, 2));
  return n[0].rank() == 2 ? squeeze(y, 0) : y;
}

Val interleavedChannels(const Node &n) {
  Val x = n[0];
  Size groups = n.integer(1);
  LATHE_REQUIRE(groups.value() > 0, "it needs groups");
  return gather(x, flatten(moveAxis(reshape(iota(x.size(1)), {groups, x.size(1) / groups}), 0, 1)),
                1);
}

Val deformed(const Node &n) {
  auto pair = [&](const char *height, const char *width) {
    return Ints{n.integer(height), n.integer(width)};
  };
  Window window = windowWithSteps(pair("stride_h", "stride_w"), pair("dilation_h", "dilation_w"));
  window.low = window.high = pair("pad_h", "pad_w");
  Val mask = n["mask"];
  return channelsFirst(deformedConv(channelsLast(n[0]), channelsLast(n[1]), channelsLast(n[2]),
                                    n.flag("use_mask") ? channelsLast(mask) : Val(), window,
                                    n.integer("groups"), n.integer("offset_groups"), n["bias"]));
}

Val aligned(const Node &n) {
  RegionAlignment how = {n.integer("pooled_height"), n.integer("pooled_width"),
                         n.integer("sampling_ratio"), n.real("spatial_scale"), n.flag("aligned")};
  return channelsFirst(alignRegions(channelsLast(n[0]), sliceAxis(n[1], 1, 1, 4),
                                    cast(pickAt(n[1], 1, 0), DType::I32), how));
}

} // namespace

Rows imageRows() {
  return {
      {"convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
       convolved},
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d "
       "upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d "
       "_upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       upsampled},
      {"grid_sampler grid_sampler_2d grid_sampler_3d", sampled},
      {"affine_grid_generator",
       [](const Node &n) { return affineGrid(n[0], n.sizes(1).sub(2), n.flag("align_corners")); }},
      {"pixel_shuffle", shuffled<true>, Row::Exact},
      {"pixel_unshuffle", shuffled<false>, Row::Exact},
      {"channel_shuffle native_channel_shuffle", interleavedChannels, Row::Exact},
      {"col2im", folded},
      {"im2col", columns, Row::Exact},
      {"torchvision.deform_conv2d", deformed},
      {"torchvision.roi_align", aligned},
  };
}

} // namespace lathe::torch
