// Sliding windows other than convolutions.
#include "formats/tf/lower/ops/Layout.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Gradients.h"
#include "formulas/Sliding.h"
#include "passes/legalize/PoolNan.h"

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
  Val y = pool(combiner, combiner == Combiner::Max ? hideNan(x) : x, spatial, window);
  return layout.restore(squeeze(y, added));
}

template <Combiner combiner, int64_t rank> Val pooledByAttributes(const Node &n) {
  return pooled(n, combiner, rank, n.integers("ksize"), n.integers("strides"));
}

/// As for a plain pool, the results of a network's layers are taken to be numbers.
bool mayHaveNan(Val x) { return isFloat(x.dtype()) && Ranges().pastLayers(x).mayBeNan; }

Val placesIn(Val x, bool countsBatch) {
  Sizes counted = countsBatch ? x.sizes() : x.sizes().with(0, 1);
  return reshape(iota(counted.product()), counted);
}

/// The windows of a pooling op over a channels-last image. V2 has their sizes as its last operands.
struct Pooling {
  Pooling(const Node &n, int64_t rank) : layout(n, rank) {
    bool areOperands = n.kind().ends_with("V2");
    auto listed = [&](StringRef name, int64_t fromBack) {
      return layout.spatial(name, areOperands ? n.intsOperand(n.numOperands() - fromBack)
                                              : n.integers(name));
    };
    extent = listed("ksize", 2);
    strides = listed("strides", 1);
  }

  Window over(Val x) const { return layout.window(x, extent, strides, Ints(extent.size(), 1)); }
  /// The greatest number of each window, and where it first is in the flattened image or batch.
  Vals greatestNumbers(Val x, bool countsBatch = true) const {
    return maxPoolWithPlaces(mayHaveNan(x) ? select(isNan(x), -kInfinity, x) : x,
                             placesIn(x, countsBatch), extent, over(x));
  }
  /// The same, but a window's first element gives way only to a greater one, so a NaN there stays.
  Vals maxima(Val x, bool countsBatch = true) const {
    Vals found = greatestNumbers(x, countsBatch);
    if (!mayHaveNan(x))
      return found;
    Window window = over(x);
    Val first = x, place = placesIn(x, countsBatch);
    for (auto [axis, stride] : llvm::enumerate(strides)) {
      Size count = found[0].size(axis + 1);
      Size excess = (count - 1) * stride + extent[axis] - x.size(axis + 1);
      Size low = window.same ? larger(excess, 0) / 2 : Size(window.low[axis]);
      Val starts = max(iota(count) * stride - low.val(), 0);
      first = gather(first, starts, axis + 1);
      place = gather(place, starts, axis + 1);
    }
    return {select(isNan(first), first, found[0]), select(isNan(first), place, found[1])};
  }

  Layout layout;
  Ints extent, strides;
};

Vals maximaAndArguments(const Node &n) {
  Vals found = Pooling(n, 4).maxima(n.ranked(0, 4), n.flag("include_batch_in_index"));
  return {found[0], cast(found[1], n.resultType(1))};
}

/// An op's operand `argmax`, as places in the whole batch.
Val placesOfArguments(const Node &n) {
  Val places = cast(n.ranked(2, 4), DType::I32), x = n.ranked(0, 4);
  if (n.flag("include_batch_in_index"))
    return places;
  return places + iota(x.size(0), 0, 4) * x.count({1, 2, 3}).val();
}

Val maxPoolGradient(const Node &n) {
  Pooling pooling(n, 4);
  const Layout &layout = pooling.layout;
  Val x = layout.toChannelsLast(n[0]);
  return layout.restore(sumAtPlaces(layout.toChannelsLast(n[2]), pooling.maxima(x)[1], x.sizes()));
}

/// Unlike the op on images, TensorFlow's kernel gives the gradient to all that nearly tie.
Val maxPool3dGradient(const Node &n) {
  Pooling pooling(n, 5);
  auto operand = [&](int64_t index) { return pooling.layout.toChannelsLast(n[index]); };
  Val x = operand(0);
  return pooling.layout.restore(
      tiedMaxPoolGradient(operand(2), x, operand(1), pooling.extent, pooling.over(x), 1e-5));
}

template <int64_t rank> Val maxPoolSecondGradient(const Node &n) {
  Pooling pooling(n, rank);
  const Layout &layout = pooling.layout;
  Val x = layout.toChannelsLast(n[0]);
  Val places = pooling.greatestNumbers(x)[1];
  Val y = gather(flatten(layout.toChannelsLast(n[2])), places);
  // In a window without a number above -inf, nothing equals the pool's result.
  return layout.restore(
      mayHaveNan(x) ? select(greater(gather(flatten(x), places), -kInfinity), y, 0) : y);
}

template <int64_t rank> Val meanPoolGradient(const Node &n) {
  Pooling pooling(n, rank);
  const Layout &layout = pooling.layout;
  Sizes shape = pick(n.sizesOperand(0, rank), layout.ordered(range(rank), "axes"));
  Window window = pooling.over(zeros(DType::Bool, shape.with(0, 1).with(-1, 1)));
  return layout.restore(
      averagePoolGradient(layout.toChannelsLast(n[1]), shape, pooling.extent, window));
}

/// The windows of a dilation, which adds its filter to each and takes the greatest sum.
struct Dilation {
  explicit Dilation(const Node &n) : x(n.ranked(0, 4)), extent(extentOf(n.ranked(1, 3), 2)) {
    Layout layout(n, 4);
    window = layout.window(x, extent, layout.spatial("strides"), layout.spatial("rates"));
    Val lowest = constant(Tensor::lowest(x.dtype()));
    Val offsets = reshape(n[1], {elementCount(extent), n[1].size(2)});
    // The lowest integer plus an offset would win over real elements, or wrap.
    Vals isInside;
    if (isInteger(x.dtype()) && window.isPadded())
      isInside = windowTaps(broadcast(scalarOf(DType::Bool, true), x.sizes().with(0, 1).with(3, 1)),
                            extent, window);
    for (auto [k, tap] : llvm::enumerate(windowTaps(x, extent, window, lowest))) {
      Val sum = tap + pickAt(offsets, 0, k);
      sums.push_back(isInside.empty() ? sum : select(isInside[k], sum, lowest));
      best = best ? looseMax(best, sums.back()) : sums.back();
    }
  }

  /// For each window, the one of `choices` that belongs to its first greatest sum.
  Val chosen(ArrayRef<Val> choices) const {
    Val choice = choices.back();
    for (auto [sum, other] : llvm::zip(llvm::reverse(sums), llvm::reverse(choices)))
      choice = select(equal(sum, best), other, choice);
    return choice;
  }

  Val x, best;
  Ints extent;
  Window window;
  Vals sums;
};

Val dilationInputGradient(const Node &n) {
  Dilation dilation(n);
  Val places = reshape(iota(n[0].sizes().product()), n[0].sizes());
  return sumAtPlaces(n[2],
                     dilation.chosen(windowTaps(places, dilation.extent, dilation.window, -1)),
                     n[0].sizes());
}

Val dilationFilterGradient(const Node &n) {
  Dilation dilation(n);
  Size channels = n[1].size(2);
  Vals places;
  for (int64_t tap : range(dilation.sums.size()))
    places.push_back(iota(channels) + (channels * tap).val());
  return sumAtPlaces(n[2], broadcast(dilation.chosen(places), n[2].sizes()), n[1].sizes());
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
      {"MaxPoolGrad MaxPoolGradV2", maxPoolGradient},
      {"MaxPool3DGrad", maxPool3dGradient},
      {"MaxPoolGradGrad MaxPoolGradGradV2", maxPoolSecondGradient<4>},
      {"MaxPool3DGradGrad", maxPoolSecondGradient<5>},
      {"MaxPoolGradWithArgmax",
       [](const Node &n) { return sumAtPlaces(n[1], placesOfArguments(n), n[0].sizes()); }},
      {"MaxPoolGradGradWithArgmax",
       [](const Node &n) { return gather(flatten(n[1]), placesOfArguments(n)); }},
      {"AvgPoolGrad", meanPoolGradient<4>},
      {"AvgPool3DGrad", meanPoolGradient<5>},
      {"Dilation2D", [](const Node &n) { return Dilation(n).best; }},
      {"Dilation2DBackpropInput", dilationInputGradient},
      {"Dilation2DBackpropFilter", dilationFilterGradient},
      {"ExtractImagePatches", patches<4>},
      {"ExtractVolumePatches", patches<5>},
  };
}

} // namespace lathe::tf
