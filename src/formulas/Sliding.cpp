#include "formulas/Sliding.h"

namespace lathe {

Window windowWithSteps(IntsRef strides, IntsRef dilations) {
  LATHE_REQUIRE(llvm::all_of(join(strides, dilations), [](int64_t step) { return step > 0; }),
                "its strides and dilations must be positive");
  return {Ints(strides), Ints(dilations), Ints(strides.size()), Ints(strides.size())};
}

Window settled(const Window &window, Val image, IntsRef extent) {
  LATHE_REQUIRE(image.rank() == window.rank() + 2, "its input is {0}, and should have rank {1}",
                typeText(image.spec()), window.rank() + 2);
  return window.same
             ? window.withSamePadding(ArrayRef(image.dims()).slice(1, window.rank()), extent)
             : window;
}

Val convTransposeTo(Val x, Val filter, Window window, const Sizes &sizes, bool isExact,
                    int64_t groups, Val bias) {
  bool isSame = std::exchange(window.same, false), isSliced = false;
  // Where the sizes are not known, the window keeps all that may be wanted, and a slice follows.
  Sizes starts(Ints(x.rank(), 0)), lacking = starts, kept(Ints(x.rank(), -1));
  for (int64_t i : range(window.rank())) {
    LATHE_REQUIRE(filter.shape()[i + 1] != kUnknown,
                  "the size of the filter {0} must be known at compile time",
                  typeText(filter.spec()));
    int64_t stride = window.strides[i], reach = window.reach(i, filter.shape()[i + 1]);
    auto excessOf = [&](const Size &steps) { return (steps - 1) * stride + reach - sizes[i]; };
    Size excess = isExact && isSame && stride == 1 ? reach - 1 : excessOf(x.size(i + 1));
    Size low = window.low[i];
    if (isSame)
      low = larger(isExact ? excess : excessOf(ceilDiv(sizes[i], stride)), 0) / 2;
    if (excess.isStatic() && low.isStatic()) {
      window.low[i] = low.value();
      window.high[i] = excess.value() - low.value();
      continue;
    }
    window.low[i] = 0;
    window.high[i] = isExact ? 1 - stride : 0;
    lacking[i + 1] = isExact ? 0 : larger(low - excess, 0);
    starts[i + 1] = low;
    kept[i + 1] = sizes[i];
    isSliced = true;
  }
  if (!isSliced)
    return convTranspose(x, filter, window, groups, bias);
  Val y = slice(pad(convTranspose(x, filter, window, groups), Ints(x.rank(), 0), lacking), starts,
                kept);
  return bias ? y + bias : y;
}

Val filterGradient(Val x, Val dy, IntsRef extent, const Window &window, int64_t groups) {
  Size places = dy.sizes().sub(0, dy.rank() - 1).product();
  Val taps = stack(windowTaps(x, extent, window), 0);
  enum : int64_t { Tap, Place, Group, In, Out };
  return contract(reshape(taps, {taps.size(0), places, groups, x.size(-1) / groups}),
                  {Tap, Place, Group, In}, reshape(dy, {places, groups, dy.size(-1) / groups}),
                  {Place, Group, Out}, {Tap, In, Group, Out});
}

Val averagePool(Val x, IntsRef extent, const Window &window, bool countsPadding) {
  return countsPadding ? pool(Combiner::Sum, x, extent, window) / elementCount(extent)
                       : pool(Combiner::Mean, x, extent, window);
}

Vals maxPoolWithPlaces(Val x, Val places, IntsRef extent, const Window &window) {
  constexpr int64_t kNowhere = std::numeric_limits<int32_t>::max();
  Vals met = windowTaps(places, extent, window, kNowhere);
  Val best = pool(Combiner::Max, x, extent, window), first = scalarOf(DType::I32, kNowhere);
  // LiteRT's pool gives the least finite float for a window of -inf, and no element reaches that.
  if (isFloat(x.dtype())) {
    Val hasMore = pool(Combiner::Max, cast(notEqual(x, -kInfinity), x.dtype()), extent, window);
    best = select(greater(hasMore, 0), best, -kInfinity);
  }
  for (auto [tap, place] : llvm::zip(windowTaps(x, extent, window), met))
    first = min(first, select(less(tap, best), kNowhere, place));
  return {best, first};
}

} // namespace lathe
