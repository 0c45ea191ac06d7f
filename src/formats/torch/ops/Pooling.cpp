// Pools, and the ops that spread their results out again.
#include "formats/torch/ops/Rows.h"
#include "formats/torch/ops/Windows.h"
#include "formulas/Arrays.h"
#include "formulas/ChannelsFirst.h"
#include "formulas/Indexing.h"
#include "formulas/Sliding.h"
#include "ir/build/Bounds.h"

namespace lathe::torch {
namespace {

template <Combiner combiner> Val pooledImage(const Node &n, Val x) {
  int64_t rank = rankIn(n);
  Ints extent = perAxis(n, "kernel_size", rank);
  Window given = windowOf(n, rank, extent),
         window = n.flag("ceil_mode") ? withLastWindows(given, x, extent) : given;
  bool countsPadding = n.flag("count_include_pad");
  if (n.has("divisor_override"))
    return pool(Combiner::Sum, x, extent, window) / n.real("divisor_override");
  return countsPadding ? meanWithPadding(x, extent, given, window)
                       : pool(combiner, x, extent, window);
}

template <Combiner combiner> Val pooled(const Node &n) {
  return onImage(n[0], rankIn(n), [&](Val x) { return pooledImage<combiner>(n, x); });
}

/// Bin i of `count` reaches from floor(i size / count) to ceil((i + 1) size / count).
template <Combiner combiner> Val adapted(const Node &n) {
  int64_t rank = rankIn(n);
  Ints counts = perAxis(n, "output_size", rank);
  LATHE_REQUIRE(llvm::all_of(counts, [](int64_t count) { return count > 0; }), "it needs bins");
  return onImage(n[0], rank, [&](Val x) {
    if (counts == Ints(rank, 1))
      return reduce(combiner, x, range(1, rank + 1), true);
    Ints extent(rank, 1);
    for (auto [at, count] : llvm::enumerate(counts)) {
      auto axis = static_cast<int64_t>(at) + 1;
      Size size = x.size(axis);
      if (size.isStatic() && size.value() % count == 0) {
        extent[at] = size.value() / count;
        continue;
      }
      requireFewToUnroll(count, "bins");
      Vals bins;
      for (int64_t bin : range(count)) {
        Size start = size * bin / count;
        bins.push_back(reduce(combiner,
                              sliceAxis(x, axis, start, ceilDiv(size * (bin + 1), count) - start),
                              axis, true));
      }
      x = concat(bins, axis);
    }
    return extent == Ints(rank, 1)
               ? x
               : pool(combiner, x, extent, windowWithSteps(extent, Ints(rank, 1)));
  });
}

/// The place of each pixel within its channel.
Val placesIn(Val image) {
  Sizes plane = image.sizes().sub(1, image.rank() - 1);
  return broadcast(expandAxes(reshape(iota(plane.product()), plane), -1), image.sizes());
}

Vals pooledWithPlaces(const Node &n) {
  if (!n.wants(1))
    return pooled<Combiner::Max>(n);
  int64_t rank = rankIn(n);
  Ints extent = perAxis(n, "kernel_size", rank);
  Val places = onImage(n[0], rank, [&](Val x) {
    Window window = windowOf(n, rank, extent);
    return maxPoolWithPlaces(x, placesIn(x), extent,
                             n.flag("ceil_mode") ? withLastWindows(window, x, extent) : window)[1];
  });
  return {pooled<Combiner::Max>(n), places};
}

/// Whether each of `size` pixels lies in each of `count` bins, as [count, size].
Val binsOf(const Size &size, const Size &count) {
  Val bin = iota(count, 0, 2), pixel = iota(size, 1, 2);
  return greater((pixel + 1) * count.val(), bin * size.val()) &
         less(pixel * count.val(), (bin + 1) * size.val());
}

/// Going from the last axis to the first, it finds the first of equal maxima.
Vals adaptedWithPlaces(const Node &n) {
  if (!n.wants(1))
    return adapted<Combiner::Max>(n);
  int64_t rank = rankIn(n);
  Val places = onImage(n[0], rank, [&](Val x) {
    Val found = placesIn(x);
    for (int64_t axis = rank; axis > 0; --axis) {
      Val inside = binsOf(x.size(axis), perAxis(n, "output_size", rank)[axis - 1]);
      Val all = select(inside, expandAxes(moveAxis(x, axis, -1), -2), -kInfinity);
      Val first = argReduce(Combiner::Max, cast(inside, DType::I32), 1);
      Val best = moveAxis(max(argReduce(Combiner::Max, all, -1), first), -1, axis);
      x = gatherElements(x, best, axis), found = gatherElements(found, best, axis);
    }
    return found;
  });
  return {adapted<Combiner::Max>(n), places};
}

/// Puts each of `values` at its place within its channel, in zeros whose last sizes are `plane`.
Val unpooled(Combiner combiner, Val values, Val places, const Sizes &plane) {
  int64_t first = values.rank() - std::ssize(plane);
  LATHE_REQUIRE(first > 0, "it needs channels");
  Sizes outer = values.sizes().sub(0, first),
        rows = {outer.product(), values.sizes().sub(first).product()};
  Val blank = zeros(values.dtype(), {rows[0], plane.product()});
  return reshape(scatter(combiner, blank, elementRows(blank, reshape(places, rows), 1),
                         reshape(values, rows), {.inRange = true}),
                 join(outer, plane));
}

/// The arguments that describe the pool say nothing that the places do not.
Val spreadOut(const Node &n) {
  n.passOver({"kernel_size", "stride", "padding", "dilation", "ceil_mode"});
  if (n.has("output_size"))
    return unpooled(Combiner::Replace, n[0], n["indices"], n.sizes("output_size"));
  return unpooled(Combiner::Sum, n[0], n["indices"], n[1].sizes().sub(n[1].rank() - rankIn(n)));
}

/// Each bin's gradient is shared evenly among its pixels.
Val adaptedGradient(const Node &n) {
  Val y = n[0];
  for (int64_t axis : range(y.rank() - rankIn(n), y.rank())) {
    Val inside = cast(binsOf(n[1].size(axis), y.size(axis)), n.dtype);
    y = moveAxis(matmul(moveAxis(y, axis, -1), inside / reduce(Combiner::Sum, inside, 1, true)), -1,
                 axis);
  }
  return y;
}

Val meanGradient(const Node &n) {
  int64_t rank = rankIn(n);
  Ints extent = perAxis(n, "kernel_size", rank);
  Val image = channelsLast(raiseRank(n[1], rank + 2));
  LATHE_REQUIRE(image.dim(-1).isStatic(), "its channels must be known; fix them with --input");
  Window given = windowOf(n, rank, extent),
         window = n.flag("ceil_mode") ? withLastWindows(given, image, extent) : given;
  Val ones = broadcast(scalarOf(n.dtype, 1), image.sizes().with(0, 1).with(rank + 1, 1));
  Val shares = pooledImage<Combiner::Mean>(n, ones) / pool(Combiner::Sum, ones, extent, window);
  Val filter =
      broadcast(scalarOf(n.dtype, 1), join(Sizes{image.size(-1)}, Sizes(extent), Sizes{1}));
  return onImage(n[0], rank, [&](Val dy) {
    return convTransposeTo(dy * shares, filter, window, image.sizes().sub(1, rank + 1), true,
                           image.shape().back());
  });
}

} // namespace

Rows poolingRows() {
  using enum Combiner;
  return {
      {"max_pool1d max_pool2d max_pool3d", pooled<Max>},
      {"max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices", pooledWithPlaces},
      {"avg_pool1d avg_pool2d avg_pool3d", pooled<Mean>},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d",
       adapted<Mean>},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", adaptedWithPlaces},
      {"max_unpool2d max_unpool3d max_pool2d_with_indices_backward", spreadOut},
      {"avg_pool2d_backward", meanGradient},
      {"_adaptive_avg_pool2d_backward", adaptedGradient},
  };
}

} // namespace lathe::torch
