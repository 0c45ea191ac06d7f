#include "formulas/GeneralReduction.h"

#include "formulas/GeneralIndexing.h"
#include "ir/build/Bounds.h"
#include "ir/build/Build.h"

namespace lathe {
namespace {

/// A window of more elements than this becomes a loop.
constexpr int64_t kMostUnrolledTaps = 32;

bool isReduction(const Merge &merge) {
  return merge.combiner && merge.combiner != Combiner::Replace;
}

void requireInits(ArrayRef<Val> xs, ArrayRef<Val> inits) {
  LATHE_REQUIRE(!xs.empty() && xs.size() == inits.size(), "each input needs an initial value");
  for (auto [x, init] : llvm::zip(xs, inits))
    LATHE_REQUIRE(init.rank() == 0 && init.dtype() == x.dtype() && x.rank() == xs[0].rank(),
                  "{0} cannot be reduced from {1}", typeText(x.spec()), typeText(init.spec()));
}

Val withInit(Combiner combiner, Val reduced, Val init) {
  return isNeutral(init, combiner) ? reduced : combine(combiner, reduced, init);
}

Vals filled(ArrayRef<Val> inits, const Sizes &shape) {
  return mapEach(inits, [&](Val init) { return broadcast(init, shape); });
}

Vals slicesOf(ArrayRef<Val> xs, int64_t axis, const Size &start, const Size &count,
              int64_t stride = 1) {
  return mapEach(xs, [&](Val x) { return sliceAxis(x, axis, start, count, stride); });
}

/// Merges neighbours along the last axis until one of the `count` elements is left.
Vals mergePairwise(Vals xs, int64_t count, const Merge &merge) {
  for (; count > 1; count -= count / 2) {
    Vals merged = merge(slicesOf(xs, -1, 0, count / 2, 2), slicesOf(xs, -1, 1, count / 2, 2));
    if (count % 2)
      for (auto [pairs, x] : llvm::zip(merged, xs))
        pairs = concat({pairs, sliceAxis(x, -1, count - 1, 1)}, -1);
    xs = merged;
  }
  return xs;
}

void requireWindows(const Windows &w, int64_t rank) {
  for (size_t count : {w.extent.size(), w.low.size(), w.high.size(), w.strides.size(),
                       w.baseDilations.size(), w.dilations.size()})
    LATHE_REQUIRE(count == rank, "the window has {0} axes, and its input {1}", count, rank);
  for (int64_t step : join(w.strides, w.baseDilations, w.dilations))
    LATHE_REQUIRE(step > 0 && step <= kMaxSize, "a stride or dilation is {0}", step);
  for (const Size &extent : w.extent)
    LATHE_REQUIRE(!extent.isStatic() || (extent.value() > 0 && extent.value() <= kMaxSize),
                  "a window's size is {0}", extent.value());
}

/// The axes along which a window is more than one element of the input.
Ints slidingAxes(const Windows &w) {
  Ints axes;
  for (int64_t axis : range(w.extent.size()))
    if (w.extent[axis] != 1 || w.low[axis] != 0 || w.high[axis] != 0 || w.strides[axis] != 1 ||
        w.baseDilations[axis] != 1)
      axes.push_back(axis);
  return axes;
}

Val padded(Val x, Val fill, const Windows &w) {
  Ints gaps = llvm::map_to_vector<6>(w.baseDilations, [](int64_t step) { return step - 1; });
  return padAndSpread(x, fill, w.low, w.high, gaps);
}

/// Merges the elements of each window into `inits`, in row-major order.
Vals foldWindows(ArrayRef<Val> xs, ArrayRef<Val> inits, const Windows &w, const Merge &merge) {
  Vals inputs;
  for (auto [x, init] : llvm::zip(xs, inits))
    inputs.push_back(padded(x, init, w));
  Sizes shape = inputs[0].sizes();
  for (int64_t axis : slidingAxes(w)) {
    Size reach = (w.extent[axis] - 1) * w.dilations[axis] + 1;
    shape[axis] = larger((shape[axis] - reach) / w.strides[axis] + 1, 0);
  }
  auto step = [&](Size tap, ArrayRef<Val> sofar) {
    Sizes starts = Ints(shape.size(), 0);
    Ints sliding = slidingAxes(w);
    for (int64_t axis : llvm::reverse(sliding)) {
      starts[axis] = tap % w.extent[axis] * w.dilations[axis];
      tap = tap / w.extent[axis];
    }
    return merge(sofar, mapEach(inputs, [&](Val x) { return slice(x, starts, shape, w.strides); }));
  };
  Vals result = filled(inits, shape);
  Size taps = w.extent.product();
  if (!taps.isStatic() || taps.value() > kMostUnrolledTaps)
    return forLoop(taps, result,
                   [&](Val tap, ArrayRef<Val> sofar) { return step(Size(tap), sofar); });
  for (int64_t tap : range(taps.value()))
    result = step(tap, result);
  return result;
}

/// Running merges, by doubling the distance that each element has looked along `axis`.
Vals scanByDoubling(Vals xs, ArrayRef<Val> inits, int64_t axis, bool backwards,
                    const Merge &merge) {
  int64_t count = xs[0].shape()[axis];
  for (int64_t distance = 1; distance < count; distance *= 2) {
    int64_t low = backwards ? -distance : distance;
    Vals shifted;
    for (auto [x, init] : llvm::zip(xs, inits))
      shifted.push_back(padAxis(x, axis, low, -low, init));
    xs = backwards ? merge(xs, shifted) : merge(shifted, xs);
  }
  return xs;
}

/// Windows that reach from each element to one end of an axis are a scan.
Replacement asScan(ArrayRef<Val> xs, ArrayRef<Val> inits, const Windows &w, const Merge &merge) {
  Ints sliding = slidingAxes(w);
  if (sliding.size() != 1)
    return {};
  int64_t axis = sliding[0];
  Size count = xs[0].size(axis);
  bool backwards = w.low[axis] == 0;
  if (w.extent[axis] != count || (backwards ? w.high : w.low)[axis] != count - 1 ||
      (!backwards && w.high[axis] != 0) || w.strides[axis] != 1 || w.dilations[axis] != 1 ||
      w.baseDilations[axis] != 1)
    return {};
  if (isReduction(merge)) {
    if (xs.size() == 1 && isNeutral(inits[0], *merge.combiner))
      return scan(*merge.combiner, xs[0], axis, false, backwards);
  } else if (count.isStatic()) {
    return merge(filled(inits, xs[0].sizes()),
                 scanByDoubling(Vals(xs.begin(), xs.end()), inits, axis, backwards, merge));
  }
  return {};
}

Val asPool(Combiner combiner, Val x, Val init, Windows w) {
  int64_t rank = x.rank();
  Ints sliding = slidingAxes(w), still = otherAxes(sliding, rank);
  auto isPlain = [&](int64_t axis) {
    int64_t reach = (w.extent[axis].value() - 1) * w.dilations[axis] + 1;
    auto isWithin = [&](const Size &amount) {
      return amount.value() >= 0 && amount.value() < reach;
    };
    return w.baseDilations[axis] == 1 && isWithin(w.low[axis]) && isWithin(w.high[axis]);
  };
  bool isIdempotent = combiner == Combiner::Max || combiner == Combiner::Min;
  if (!llvm::all_of(sliding, isPlain) || !(isIdempotent || isNeutral(init, combiner))) {
    x = padded(x, init, w);
    w.low = w.high = Ints(rank, 0);
  }
  if (sliding.empty())
    return withInit(combiner, x, init);

  // The last axis that does not slide is the channels, unless it is the first. The rest are batch.
  if (rank == 4 && sliding.front() > 0 && sliding.back() < 3) {
    sliding = {1, 2};
    still = {0, 3};
  }
  Ints channels = {still.empty() || still.back() == 0 ? rank : still.pop_back_val()};
  Sizes batch = pick(x.sizes(), still);
  Ints order = join(still, sliding, channels), extent;
  Window window{pick(w.strides, sliding), pick(w.dilations, sliding)};
  for (int64_t axis : sliding) {
    extent.push_back(w.extent[axis].value());
    window.low.push_back(w.low[axis].value());
    window.high.push_back(w.high[axis].value());
  }
  Val image = arrange(x, range(rank), order);
  image = reshape(image, join(Sizes{batch.product()}, image.sizes().sub(batch.size())));
  Val y = pool(combiner, image, extent, window);
  y = reshape(y, join(batch, y.sizes().sub(1)));
  return withInit(combiner, arrange(y, order, range(rank)), init);
}

} // namespace

bool isNeutral(Val init, Combiner combiner) {
  Tensor value = init.constant();
  if (!value || value.size() != 1)
    return false;
  return value.dense().bytes() == identityOf(combiner, init.dtype()).dense().bytes() ||
         (combiner == Combiner::Sum && init.splat() == 0.0);
}

Vals reduceWith(ArrayRef<Val> xs, ArrayRef<Val> inits, IntsRef axes, const Merge &merge) {
  requireInits(xs, inits);
  requireAxes(axes, xs[0].rank(), "the reduced axes");
  Ints kept = otherAxes(axes, xs[0].rank()), reduced = otherAxes(kept, xs[0].rank());
  if (isReduction(merge)) {
    Vals results;
    for (auto [x, init] : llvm::zip(xs, inits))
      results.push_back(
          withInit(*merge.combiner, axes.empty() ? x : reduce(*merge.combiner, x, reduced), init));
    return results;
  }
  Sizes shape = pick(xs[0].sizes(), kept);
  Size count = Sizes(pick(xs[0].sizes(), reduced)).product();
  Vals start = filled(inits, shape);
  if (count == 0)
    return start;
  Vals rows = mapEach(xs, [&](Val x) {
    return reshape(transpose(x, join(kept, reduced)), join(shape, Sizes{count}));
  });
  auto column = [](ArrayRef<Val> of, const Size &index) {
    return mapEach(of, [&](Val x) { return pickAt(x, -1, index); });
  };
  if (count.isStatic())
    return merge(start, column(mergePairwise(rows, count.value(), merge), 0));
  return forLoop(count, start, [&](Val step, ArrayRef<Val> sofar) {
    return merge(sofar, column(rows, Size(step)));
  });
}

Vals reduceWindows(ArrayRef<Val> xs, ArrayRef<Val> inits, const Windows &windows,
                   const Merge &merge) {
  requireInits(xs, inits);
  requireWindows(windows, xs[0].rank());
  if (Replacement scanned = asScan(xs, inits, windows, merge))
    return *scanned;
  if (!isReduction(merge) || !llvm::all_of(windows.extent, std::mem_fn(&Size::isStatic)))
    return foldWindows(xs, inits, windows, merge);
  Vals results;
  for (auto [x, init] : llvm::zip(xs, inits))
    results.push_back(asPool(*merge.combiner, x, init, windows));
  return results;
}

Val selectAndScatter(Val x, Val source, Val init, const Windows &windows,
                     function_ref<Val(Val, Val)> keepsEarlier, const Merge &merge) {
  requireWindows(windows, x.rank());
  Size count = x.sizes().product();
  // Each value goes with its place in `x`, which is -1 in the padding.
  Merge choose{[&](ArrayRef<Val> pair) -> Vals {
    Val keep = less(pair[3], 0) | (greaterEqual(pair[1], 0) & keepsEarlier(pair[0], pair[2]));
    return {select(keep, pair[0], pair[2]), select(keep, pair[1], pair[3])};
  }};
  Val places = foldWindows({x, reshape(iota(count), x.sizes())},
                           {scalarOf(x.dtype(), 0), scalarOf(DType::I32, -1)}, windows, choose)[1];
  SliceAxes axes{.collapsed = {0}, .indexed = {0}, .indexVector = 1};
  Size sources = source.sizes().product();
  Vals flat = scatterSlices(broadcast(init, {count}), reshape(places, {sources}),
                            reshape(source, {sources}), axes, merge);
  return reshape(flat[0], x.sizes());
}

// A bitonic network in which every exchange puts the lesser element first. A partner past the end
// then counts as the greatest, and is left alone, so that any length works.
Vals sortWith(ArrayRef<Val> xs, function_ref<Val(ArrayRef<Val>, ArrayRef<Val>)> isLess) {
  LATHE_REQUIRE(!xs.empty(), "there is nothing to sort");
  Size count = xs[0].size(-1);
  Val places = iota(count), one = scalarOf(DType::I32, 1);
  // After `xs` come where each element began, half the length of the runs being merged, and the
  // distance between partners.
  Vals start = join(xs, Vals{broadcast(places, xs[0].sizes()), one, one});
  Vals end = whileLoop(
      start, [&](ArrayRef<Val> state) { return less(state[xs.size() + 1], count.val()); },
      [&](ArrayRef<Val> state) {
        Val half = state[xs.size() + 1], distance = state.back();
        Val partners = places ^ select(equal(distance, half), half * 2 - 1, distance);
        partners = select(less(partners, count.val()), partners, places);
        ArrayRef<Val> own = state.drop_back(2);
        Vals other = mapEach(own, [&](Val x) { return gather(x, partners, -1); });
        Val before = isLess(ArrayRef<Val>(other).drop_back(), own.drop_back());
        Val after = isLess(own.drop_back(), ArrayRef<Val>(other).drop_back());
        Val otherFirst = select(equal(before, after), less(other.back(), own.back()), before);
        Val exchange = equal(otherFirst, less(places, partners));
        Vals next;
        for (auto [mine, theirs] : llvm::zip(own, other))
          next.push_back(select(exchange, theirs, mine));
        Val isMerged = equal(distance, 1);
        next.append({select(isMerged, half * 2, half), select(isMerged, half * 2, distance / 2)});
        return next;
      });
  end.truncate(xs.size());
  return end;
}

} // namespace lathe
