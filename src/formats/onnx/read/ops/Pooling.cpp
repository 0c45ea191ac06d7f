#include "formats/onnx/read/ops/Rows.h"
#include "formats/onnx/read/ops/Windows.h"
#include "formulas/Sliding.h"

namespace lathe::onnx {
namespace {

struct Pooling {
  Pooling(const Node &n, Val x)
      : image(channelsLast(x)), extent(perAxis(n, "kernel_shape", x.rank() - 2)),
        given(windowOver(n, image, extent)), window(given) {
    if (n.flag("ceil_mode") && autoPadOf(n) != AutoPad::SameUpper &&
        autoPadOf(n) != AutoPad::SameLower)
      window = withLastWindows(given, image, extent);
  }

  Val image;
  Ints extent;
  /// Without and with what `ceil_mode` adds.
  Window given, window;
};

/// The places count through all of the input, in either order of its last axes.
Vals maxima(const Node &n) {
  if (!n.wants(1))
    return pooled(n, Combiner::Max, n[0]);
  auto [image, extent, given, window] = Pooling(n, n[0]);
  auto numbered = [&](IntsRef order) {
    return transpose(reshape(iota(n[0].sizes().product()), pick(n[0].sizes(), order)), order);
  };
  Ints order = range(image.rank());
  Vals found = maxPoolWithPlaces(image, channelsLast(numbered(order)), extent, window);
  std::reverse(order.begin() + 2, order.end());
  Val places = n.flag("storage_order") ? gather(flatten(numbered(order)), found[1]) : found[1];
  return {channelsFirst(found[0]), cast(channelsFirst(places), DType::I64)};
}

Val unpooled(const Node &n) {
  Val x = n[0];
  int64_t rank = channelsLast(x).rank() - 2;
  Window window = givenWindow(n, rank);
  Sizes shape = x.sizes();
  for (auto [axis, extent] : llvm::enumerate(perAxis(n, "kernel_shape", rank)))
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + extent - window.low[axis] -
                      window.high[axis];
  shape = n.has(2) ? n.sizes(2) : shape;
  return reshape(scatter(Combiner::Replace, zeros(x.dtype(), {shape.product()}),
                         expandAxes(flatten(n[1]), 1), flatten(x), {.inRange = true}),
                 shape);
}

Val overPlaces(Combiner combiner, Val x) { return reduce(combiner, x, range(2, x.rank()), true); }

Val lengths(const Node &n) {
  auto p = static_cast<double>(n.integer("p", 2));
  Val powers = pow(abs(n[0]), p);
  Val sums =
      n.kind() == "LpPool" ? pooled(n, Combiner::Sum, powers) : overPlaces(Combiner::Sum, powers);
  return p == 2 ? sqrt(sums) : pow(sums, 1 / p);
}

/// A region is [image, left, top, right, bottom]. A bin without pixels gives 0.
Val regionMaxima(const Node &n) {
  Val x = n.ranked(0, 4), regions = n.ranked(1, 2);
  Ints bins = perAxis(n, "pooled_shape", 2);
  x = gather(x, cast(pickAt(regions, 1, 0), DType::I32));
  for (int64_t axis : {2, 3}) {
    auto edge = [&](int64_t column) {
      return expandAxes(roundAway(pickAt(regions, 1, column) * n.real("spatial_scale", 1)), {1, 2});
    };
    Val start = edge(4 - axis), step = max(edge(6 - axis) - start + 1, 1) / bins[axis - 2];
    Val bin = cast(iota(bins[axis - 2], 0, 2), x.dtype()),
        places = cast(iota(x.size(axis)), x.dtype());
    Val isInside = greaterEqual(places, floor(bin * step) + start) &
                   less(places, ceil((bin + 1) * step) + start);
    x = reduce(Combiner::Max,
               select(expandAxes(isInside, axis == 2 ? Ints{1, 4} : Ints{1, 2}),
                      expandAxes(x, axis), -kInfinity),
               axis + 1);
  }
  return select(equal(x, -kInfinity), 0, x);
}

} // namespace

Val pooled(const Node &n, Combiner combiner, Val x) {
  auto [image, extent, given, window] = Pooling(n, x);
  return channelsFirst(combiner == Combiner::Mean && n.flag("count_include_pad")
                           ? meanWithPadding(image, extent, given, window)
                           : pool(combiner, image, extent, window));
}

Rows poolingRows() {
  Rows rows = movingLevels({
      {"MaxPool", maxima},
      {"GlobalMaxPool", [](const Node &n) { return overPlaces(Combiner::Max, n[0]); }},
  });
  rows.insert(
      rows.end(),
      {
          {"AveragePool", [](const Node &n) { return pooled(n, Combiner::Mean, n[0]); }},
          {"GlobalAveragePool", [](const Node &n) { return overPlaces(Combiner::Mean, n[0]); }},
          {"LpPool GlobalLpPool", lengths},
          {"MaxUnpool", unpooled},
          {"MaxRoiPool", regionMaxima},
      });
  return rows;
}

} // namespace lathe::onnx
