// TensorFlow's filters are [spatial..., input channels / groups, output channels].
#include "formats/tf/lower/ops/FusedOps.h"
#include "formats/tf/lower/ops/Layout.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Rearranging.h"
#include "formulas/Sliding.h"

namespace lathe::tf {
namespace {

bool isDepthwise(const Node &n) { return n.kind().contains("Depthwise"); }

/// A depthwise filter is [height, width, channels, multiplier], and has a group for each channel.
Val asGrouped(const Node &n, Val filter) {
  LATHE_REQUIRE(filter.rank() >= 3, "{0} is no filter", typeText(filter.spec()));
  if (!isDepthwise(n))
    return filter;
  return reshape(filter, filter.sizes().with(-2, 1).with(-1, filter.size(-2) * filter.size(-1)));
}

/// `taken` is the filter's next to last size.
int64_t groupsOf(const Node &n, const Size &channels, const Size &taken) {
  int64_t groups = n.integer("groups", 1);
  if (isDepthwise(n)) {
    groups =
        unify(channels.dim(), taken.dim(), "the channels of an image and of its filter").value();
    LATHE_REQUIRE(groups != kUnknown, "the number of channels must be known at compile time");
  } else if (channels.isStatic() && taken.isStatic()) {
    LATHE_REQUIRE(
        taken.value() > 0 && channels.value() > 0 && channels.value() % taken.value() == 0,
        "a filter over {0} channels does not fit an image of {1}", taken.value(), channels.value());
    groups = channels.value() / taken.value();
  }
  LATHE_REQUIRE(groups > 0, "a convolution cannot have {0} groups", groups);
  return groups;
}

Window windowOver(const Layout &layout, Val image, IntsRef extent) {
  return layout.window(image, extent, layout.spatial("strides"), layout.spatial("dilations"));
}

Val convolve(const Node &n, Val image, Val given) {
  LATHE_REQUIRE(n.text("filter_format", "HWIO") == "HWIO", "the filter's format must be HWIO");
  Layout layout(n, given.rank());
  Val x = layout.toChannelsLast(image), filter = asGrouped(n, given);
  Val y = conv(x, moveAxis(filter, -1, 0), windowOver(layout, x, extentOf(filter, x.rank() - 2)),
               groupsOf(n, x.size(-1), given.size(-2)));
  return layout.restore(n.has("fused_ops") ? withFusedOps(n, y) : y);
}

/// `Conv` takes any number of batch axes.
Val convolveBatches(const Node &n) {
  int64_t batchAxes = n.integer("batch_dims", 1);
  LATHE_REQUIRE(batchAxes >= 0, "'batch_dims' must not be negative");
  Sizes sizes = n[0].sizes(), batch = sizes.sub(0, batchAxes);
  Val y = convolve(n, reshape(n[0], join(Sizes{batch.product()}, sizes.sub(batchAxes))), n[1]);
  return reshape(y, join(batch, y.sizes().sub(1)));
}

Val padAndConvolve(const Node &n, Val image, Val paddings, Val filter) {
  auto [low, high] = Margins::ofPairs(paddings, 4);
  return convolve(n, pad(image, low, high, 0, mirrorMode(n)), filter);
}

Val resizeAndConvolve(const Node &n) {
  auto how = n.flag("resize_align_corners") ? Coordinates::AlignCorners : Coordinates::Asymmetric;
  return padAndConvolve(n, resize(n[0], n[1], Interpolation::Linear, how), n[2], n[3]);
}

/// [spatial..., in / groups, out] as [in, spatial..., out / groups].
Val turnedAround(Val filter, int64_t groups) {
  Sizes spatial = filter.sizes().sub(0, filter.rank() - 2);
  Size inputs = filter.size(-2), outputs = filter.size(-1) / groups;
  if (groups > 1) {
    Val split = reshape(filter, join(spatial, Sizes{inputs, groups, outputs}));
    filter = reshape(moveAxis(split, -2, -3), join(spatial, Sizes{inputs * groups, outputs}));
  }
  return moveAxis(filter, -2, 0);
}

/// Whether a gradient op is given the tensor itself, where the others get its shape.
bool takesTensors(const Node &n) {
  return n.kind().starts_with("Conv2D") && n.kind().ends_with("V2");
}

Val inputGradient(const Node &n) {
  int64_t rank = n[1].rank();
  Layout layout(n, rank);
  Val filter = asGrouped(n, n[1]), x = layout.toChannelsLast(n[2]);
  Sizes wanted = takesTensors(n) ? n.ranked(0, rank).sizes() : Sizes(n[0]);
  for (const Size &size : wanted)
    LATHE_REQUIRE(!size.isStatic() || llvm::isUInt<31>(size.value()),
                  "an image cannot have the size {0}", size.value());
  Size channels = n[1].size(-2);
  if (wanted.size() != rank - 2) {
    wanted = pick(takesTensors(n) ? wanted : n.sizesOperand(0, rank),
                  layout.ordered(range(rank), "axes"));
    channels = wanted.back();
    wanted = wanted.sub(1, rank - 1);
  }
  Window window = layout.window(layout.spatial("strides"), layout.spatial("dilations"));
  int64_t groups = groupsOf(n, channels, n[1].size(-2));
  return layout.restore(
      convTransposeTo(x, turnedAround(filter, groups), window, wanted, /*isExact=*/true, groups));
}

Val gradientOfFilter(const Node &n) {
  Ints shape = takesTensors(n) ? extentOf(n[1], 4) : n.intsOperand(1);
  Layout layout(n, shape.size());
  Val x = layout.toChannelsLast(n[0]), dy = layout.toChannelsLast(n[2]);
  IntsRef extent = ArrayRef(shape).drop_back(2);
  int64_t groups = groupsOf(n, x.size(-1), shape[extent.size()]);
  return reshape(filterGradient(x, dy, extent, windowOver(layout, x, extent), groups), shape);
}

} // namespace

Rows convolutionRows() {
  return {
      {"Conv2D Conv3D DepthwiseConv2dNative _FusedConv2D _FusedDepthwiseConv2dNative",
       [](const Node &n) { return convolve(n, n[0], n[1]); }},
      {"Conv", convolveBatches},
      {"FusedPadConv2D", [](const Node &n) { return padAndConvolve(n, n[0], n[1], n[2]); }},
      {"FusedResizeAndPadConv2D", resizeAndConvolve},
      {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput",
       inputGradient},
      {"Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
       gradientOfFilter},
      {"Conv2DBackpropInputV2", inputGradient},
      {"Conv2DBackpropFilterV2", gradientOfFilter},
  };
}

} // namespace lathe::tf
