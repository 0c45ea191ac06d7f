// Sliding windows other than convolutions.
#include "formats/tf/lower/ops/Layout.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Segments.h"
#include "formulas/Sliding.h"

namespace lathe::tf {
namespace {

Val pooled(const Node &n, Combiner combiner, int64_t rank, IntsRef sizes, IntsRef steps) {
  Layout layout(n, rank);
  Val x = layout.toChannelsLast(n[0]);
  Ints extent = layout.ordered(sizes, "ksize"), strides = layout.ordered(steps, "strides");
  LATHE_REQUIRE(extent[0] == 1 && strides[0] == 1, "a window cannot slide over the batch");
  LATHE_REQUIRE(*llvm::min_element(join(extent, strides)) > 0,
                "'ksize' and 'strides' must be positive");
  // Channels that are pooled too become one more spatial axis.
  bool poolsChannels = extent.back() != 1 || strides.back() != 1;
  int64_t axes = rank - 2 + poolsChannels;
  IntsRef spatial = ArrayRef(extent).slice(1, axes);
  Ints added = poolsChannels ? Ints{rank} : Ints();
  x = expandAxes(x, added);
  Window window = layout.window(x, spatial, ArrayRef(strides).slice(1, axes), Ints(axes, 1));
  return layout.restore(squeeze(pool(combiner, x, spatial, window), added));
}

template <Combiner combiner, int64_t rank> Val pooledByAttributes(const Node &n) {
  return pooled(n, combiner, rank, n.integers("ksize"), n.integers("strides"));
}

/// The greatest element of each window, and where it first is in the flattened image or batch.
Vals maximaAndPlaces(const Layout &layout, Val x, bool countsBatch) {
  Ints extent = layout.spatial("ksize");
  Window window = layout.window(x, extent, layout.spatial("strides"), {1, 1});
  Sizes counted = countsBatch ? x.sizes() : x.sizes().with(0, 1);
  return maxPoolWithPlaces(x, reshape(iota(counted.product()), counted), extent, window);
}

Vals maximaAndArguments(const Node &n) {
  Vals found = maximaAndPlaces(Layout(n, 4), n.ranked(0, 4), n.flag("include_batch_in_index"));
  return {found[0], cast(found[1], n.resultType(1))};
}

Val maxPoolGradient(const Node &n) {
  Layout layout(n, 4);
  Val x = layout.toChannelsLast(n[0]);
  Val sums = combineSegments(Combiner::Sum, layout.toChannelsLast(n[2]),
                             maximaAndPlaces(layout, x, true)[1], x.sizes().product());
  return layout.restore(reshape(sums, x.sizes()));
}

/// Shares each gradient among the pixels of its window. Padding has the place -1, and so drops out.
Val averagePoolGradient(const Node &n) {
  Layout layout(n, 4);
  Sizes shape = pick(n.sizesOperand(0, 4), layout.ordered(range(4), "axes"));
  Size count = shape[1] * shape[2];
  Val dy = moveAxis(layout.toChannelsLast(n[1]), 0, 2);
  Val pixels = reshape(iota(count), {1, shape[1], shape[2], 1});
  Ints extent = layout.spatial("ksize");
  Window window = layout.window(pixels, extent, layout.spatial("strides"), {1, 1});
  Val places = squeeze(concat(windowTaps(pixels, extent, window, -1), 0), {3});
  Val sizes = reduce(Combiner::Sum, cast(greaterEqual(places, 0), dy.dtype()), {0});
  Val shares = broadcast(dy / expandAxes(sizes, {2, 3}), join(places.sizes(), dy.sizes().sub(2)));
  Val sums = combineSegments(Combiner::Sum, shares, places, count);
  return layout.restore(reshape(moveAxis(sums, 1, 0), shape));
}

Val dilated(const Node &n) {
  Layout layout(n, 4);
  Val x = n.ranked(0, 4), filter = n.ranked(1, 3), lowest = constant(Tensor::lowest(x.dtype()));
  Ints extent = extentOf(filter, 2);
  Window window = layout.window(x, extent, layout.spatial("strides"), layout.spatial("rates"));
  Val offsets = reshape(filter, {elementCount(extent), filter.size(2)}), best;
  // The lowest integer plus an offset would win over real elements, or wrap.
  Vals isInside;
  if (isInteger(x.dtype()) && window.isPadded())
    isInside = windowTaps(broadcast(scalarOf(DType::Bool, true), x.sizes().with(0, 1).with(3, 1)),
                          extent, window);
  for (auto [k, tap] : llvm::enumerate(windowTaps(x, extent, window, lowest))) {
    Val sum = tap + pickAt(offsets, 0, k);
    if (!isInside.empty())
      sum = select(isInside[k], sum, lowest);
    best = best ? looseMax(best, sum) : sum;
  }
  return best;
}

template <int64_t rank> Val patches(const Node &n) {
  Layout layout(n, rank);
  Val x = n.ranked(0, rank);
  Ints extent = layout.spatial("ksizes");
  Window window = layout.window(x, extent, layout.spatial("strides"), layout.spatial("rates"));
  return concat(windowTaps(x, extent, window), -1);
}

} // namespace

Rows poolingRows() {
  return {
      {"MaxPool", pooledByAttributes<Combiner::Max, 4>},
      {"MaxPool3D", pooledByAttributes<Combiner::Max, 5>},
      {"AvgPool", pooledByAttributes<Combiner::Mean, 4>},
      {"AvgPool3D", pooledByAttributes<Combiner::Mean, 5>},
      {"MaxPoolV2",
       [](const Node &n) {
         return pooled(n, Combiner::Max, 4, n.intsOperand(1), n.intsOperand(2));
       }},
      {"MaxPoolWithArgmax", maximaAndArguments},
      {"MaxPoolGrad", maxPoolGradient},
      {"AvgPoolGrad", averagePoolGradient},
      {"Dilation2D", dilated},
      {"ExtractImagePatches", patches<4>},
      {"ExtractVolumePatches", patches<5>},
  };
}

} // namespace lathe::tf
