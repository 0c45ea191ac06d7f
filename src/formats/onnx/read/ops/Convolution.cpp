#include "formats/onnx/read/ops/Rows.h"
#include "formats/onnx/read/ops/Windows.h"

namespace lathe::onnx {
namespace {

Val transposed(const Node &n) {
  Val x = channelsLast(n[0]), filter = n[1];
  Ints extent = extentOf(filter, x);
  int64_t rank = x.rank() - 2, groups = n.integer("group", 1);
  Window window = givenWindow(n, rank);
  Ints added = n.ints("output_padding", Ints(rank)), wanted = n.ints("output_shape");
  wanted = Ints(IntsRef(wanted).take_back(rank));
  LATHE_REQUIRE(added.size() == rank && (wanted.empty() || wanted.size() == rank),
                "its output_padding and output_shape need a number for each axis");
  AutoPad mode = autoPadOf(n);
  for (int64_t axis : range(rank)) {
    int64_t stride = window.strides[axis], reach = window.reach(axis, extent[axis]) + added[axis];
    if (!wanted.empty() || mode == AutoPad::SameUpper || mode == AutoPad::SameLower) {
      Dim cut = wanted.empty() ? Dim(reach - stride)
                               : (x.dim(axis + 1) - 1) * stride + reach - wanted[axis];
      LATHE_REQUIRE(cut.isStatic(), "its output_shape needs known sizes; fix them with --input");
      int64_t total = std::max<int64_t>(cut.value(), 0);
      window.low[axis] = mode == AutoPad::SameUpper ? total / 2 : total - total / 2;
      window.high[axis] = (wanted.empty() ? total : cut.value()) - window.low[axis];
    }
    window.high[axis] -= added[axis];
  }
  return channelsFirst(
      convTranspose(x, spreadingFilter(filter, groups), window, groups, n.optional(2)));
}

Vals causal(const Node &n) {
  Val x = n.ranked(0, 3), filter = n.ranked(1, 3);
  int64_t dilation = n.integer("dilation", 1);
  Size kept = (filter.size(2) - 1) * dilation;
  Val all = n.has(3) ? concat({n[3], x}, 2) : padAxis(x, 2, kept, 0);
  Val y = channelsFirst(conv(channelsLast(all), channelsLast(filter), {{1}, {dilation}, {0}, {0}},
                             filter.shape()[0], n.optional(2)));
  return {n.choice("activation", {"none", "silu", "swish"}) ? swish(y) : y,
          sliceAxis(all, 2, x.size(2), kept)};
}

Val fused(const Node &n) {
  SmallVector<double, 6> parameters = n.reals("activation_params");
  Val y = plus(convolution(n, n[0], n[1], n.optional(2)), n.optional(3));
  if (!n.has("activation"))
    return y;
  return activationNamed(n.text("activation"), [&](int which, double otherwise) {
    return which < parameters.size() ? parameters[which] : otherwise;
  })(y);
}

/// Each element is added to the place that it would be read from. Padding has the place -1.
Val columnsToImage(const Node &n) {
  Sizes image = n.sizes(1);
  Ints extent = n.fixedInts(2);
  LATHE_REQUIRE(extent.size() == image.size(), "its blocks and its image differ in rank");
  return sumOfColumns(n.ranked(0, 3), image, extent, givenWindow(n, std::ssize(extent)));
}

} // namespace

Val convolution(const Node &n, Val x, Val filter, Val bias) {
  x = channelsLast(x);
  Window window = windowOver(n, x, extentOf(filter, x));
  return channelsFirst(fittingConv(x, channelsLast(filter), window, n.integer("group", 1), bias));
}

Rows convolutionRows() {
  return {
      {"Conv", [](const Node &n) { return convolution(n, n[0], n[1], n.optional(2)); }},
      {".FusedConv", fused},
      {"ConvTranspose", transposed},
      {"CausalConvWithState", causal},
      {"Col2Im", columnsToImage},
  };
}

} // namespace lathe::onnx
