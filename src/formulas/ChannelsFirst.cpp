#include "formulas/ChannelsFirst.h"

#include "formulas/Arrays.h"
#include "formulas/Segments.h"
#include "ir/analysis/Symbols.h"
#include "ir/dialect/Program.h"

namespace lathe {

Val channelsLast(Val x) {
  LATHE_REQUIRE(x.rank() >= 3, "{0} has no axes beside its batch and channels", typeText(x.spec()));
  return moveAxis(x, 1, -1);
}

Val along(Val vector, int64_t axis, int64_t rank) {
  return reshape(vector, join(Sizes{vector.sizes().product()},
                              Sizes(Ints(rank - 1 - normalizeAxis(axis, rank), 1))));
}

Val groupNorm(Val x, int64_t axis, int64_t groups, double epsilon) {
  LATHE_REQUIRE(groups > 0 && x.rank() > 1, "it cannot have {0} groups", groups);
  Sizes sizes = x.sizes();
  Val split = reshape(
      x, join(sizes.sub(0, axis), Sizes{groups, sizes[axis] / groups}, sizes.sub(axis + 1)));
  return reshape(norm(split, otherAxes({0, axis}, split.rank()), epsilon, true), sizes);
}

Ints extentOf(Val filter, Val image) {
  LATHE_REQUIRE(filter.rank() == image.rank(), "the filter {0} does not go with the input {1}",
                typeText(filter.spec()), typeText(image.spec()));
  Ints extent(filter.shape().drop_front(2));
  LATHE_REQUIRE(!llvm::is_contained(extent, kUnknown), "its filter's size must be known");
  return extent;
}

Val spreadingFilter(Val filter, int64_t groups) {
  LATHE_REQUIRE(groups > 0, "it cannot have {0} groups", groups);
  Size inputs = filter.size(0) / groups;
  filter = moveAxis(reshape(filter, join(Sizes{groups, inputs}, filter.sizes().sub(1))), 1, -1);
  return reshape(filter, join(Sizes{filter.size(1) * groups}, filter.sizes().sub(2)));
}

Val sumOfColumns(Val x, const Sizes &image, IntsRef extent, const Window &window) {
  Val numbers = reshape(iota(image.product()), join(Sizes{1}, image, Sizes{1}));
  Val places = flatten(concat(windowTaps(numbers, extent, window, -1), 0));
  Sizes outer = {x.size(0), x.size(1) / elementCount(extent)};
  Val values = moveAxis(reshape(x, {outer.product(), places.size(0)}), 0, 1);
  return reshape(moveAxis(combineSegments(Combiner::Sum, values, places, image.product()), 0, 1),
                 join(outer, image));
}

Val fittingConv(Val image, Val filter, const Window &window, int64_t groups, Val bias) {
  Val y = conv(image, filter, window, groups, bias);
  // Knowing that, (height - 1) / 8 rounds down.
  if (llvm::isa_and_present<Function>(Emitter::current().builder.getBlock()->getParentOp()))
    for (int64_t axis : range(1, y.rank() - 1))
      assumeAtLeast(y.dim(axis), 1);
  return y;
}

static Val withBlocksTurned(Val image, int64_t block, bool areInside) {
  LATHE_REQUIRE(block > 0 && block < 1 << 15, "its block size cannot be {0}", block);
  Size all = image.size(3), places = block * block, channels = all / places;
  Val numbers = reshape(iota(all), areInside ? Sizes{channels, places} : Sizes{places, channels});
  return gather(image, reshape(moveAxis(numbers, 0, 1), {all}), 3);
}

Val pixelShuffle(Val image, int64_t block) {
  return depthToSpace(withBlocksTurned(image, block, true), block);
}

Val pixelUnshuffle(Val image, int64_t block) {
  return withBlocksTurned(spaceToDepth(image, block), block, false);
}

Window withLastWindows(const Window &given, Val image, IntsRef extent) {
  Window window = given;
  for (auto [axis, high] : llvm::enumerate(window.high)) {
    int64_t reach = window.reach(axis, extent[axis]), stride = window.strides[axis];
    high = std::min(high + stride - 1, reach - 1);
    Dim unused = (image.dim(axis + 1) + window.low[axis] + high - reach) % stride;
    if (unused.isStatic())
      high = std::max(high - unused.value(), std::min(high, given.high[axis]));
  }
  return window;
}

Val meanWithPadding(Val image, IntsRef extent, Window given, Window window) {
  if (!given.isPadded())
    return pool(Combiner::Mean, image, extent, window);
  for (auto [low, high, own] : llvm::zip(window.low, window.high, given.high))
    own = std::min(own, high), low = 0, high -= own;
  window.same = false;
  return pool(Combiner::Mean, padFor(image, extent, given), extent, window);
}

} // namespace lathe
