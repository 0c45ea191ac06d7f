#include "formulas/Warp.h"

#include "formulas/Resampling.h"
#include "formulas/Segments.h"

namespace lathe {
namespace {

constexpr DType kReal = DType::F32;

/// Reads images at places (y, x), which broadcast with `images`, the int32 numbers of the images.
struct Sampler {
  Val last(int64_t axis) const { return (source.size(axis) - 1).val(kReal); }
  Val held(Val place, int64_t axis) const { return looseMin(relu(place), last(axis)); }
  /// With an axis for the channels.
  Val contains(Val y, Val x) const {
    auto fits = [&](Val place, int64_t axis) {
      return greaterEqual(place, 0) & lessEqual(place, last(axis));
    };
    return expandAxes(fits(y, 1) & fits(x, 2), {-1});
  }
  /// The numbers in the whole batch of the pixels at whole places, or of the nearest that there
  /// are.
  Val numbers(Val y, Val x) const {
    auto index = [&](Val place, int64_t axis) {
      return cast(held(select(isNan(place), 0, place), axis), DType::I32);
    };
    Val rows = images * source.size(1).val() + index(y, 1);
    return rows * source.size(2).val() + index(x, 2);
  }
  Val pixels(Val y, Val x) const {
    return gather(reshape(source, {source.sizes().sub(0, 3).product(), source.size(3)}),
                  numbers(y, x));
  }
  /// Where the pixels of crops of `size` lie along `axis`.
  Val placesIn(Val boxes, const Sizes &size, int64_t axis) const {
    auto edge = [&](int64_t k) { return expandAxes(pickAt(boxes, 1, k), {1, 2}); };
    Val start = edge(axis - 1), end = edge(axis + 1);
    return croppedPlaces(cast(iota(size[axis - 1], axis, 3), kReal), start, end, source.size(axis),
                         size[axis - 1]);
  }

  Val source, images;
};

Val interpolated(Val y, Val x, bool isNearest, function_ref<Val(Val, Val)> read) {
  if (isNearest)
    return read(roundAway(y), roundAway(x));
  auto between = [](Val place, function_ref<Val(Val)> at) {
    Val before = at(floor(place)), share = expandAxes(place - floor(place), {-1});
    return before + (at(ceil(place)) - before) * cast(share, before.dtype());
  };
  return between(
      y, [&](Val row) { return between(x, [&](Val column) { return read(row, column); }); });
}

/// Brings a place outside the image back, as `border` says.
Val folded(const Sampler &sampler, Border border, Val place, int64_t axis) {
  Val last = sampler.last(axis), length = last + 1;
  if (border == Border::Reflect) {
    Val phase = floorMod(place, 2 * length);
    place = select(less(phase, length), phase, 2 * length - phase - 1);
  } else if (border == Border::Wrap) {
    Val turns = floor(abs(place) / looseMax(last, 1));
    place = select(less(place, 0), place + length * (turns + 1),
                   select(greater(place, last), place - length * turns, place));
  }
  return border == Border::Constant ? place : sampler.held(place, axis);
}

} // namespace

Val sampleImages(Val images, Val numbers, Val y, Val x, bool isNearest, Border border,
                 Val outside) {
  Sampler sampler{images, numbers};
  x = folded(sampler, border, x, 2);
  y = folded(sampler, border, y, 1);
  return interpolated(y, x, isNearest, [&](Val i, Val j) {
    return select(sampler.contains(i, j), sampler.pixels(i, j), outside);
  });
}

Val cropAndResize(Val images, Val boxes, Val numbers, const Sizes &size, bool isNearest,
                  double outside) {
  Sampler sampler{images, expandAxes(numbers, {1, 2})};
  Val y = sampler.placesIn(boxes, size, 1), x = sampler.placesIn(boxes, size, 2);
  Val values = interpolated(y, x, isNearest,
                            [&](Val row, Val column) { return sampler.pixels(row, column); });
  return select(sampler.contains(y, x), values, outside);
}

Val cropAndResizeGradient(Val dy, Val boxes, Val numbers, const Sizes &shape, bool isNearest) {
  Sampler sampler{zeros(kReal, shape), expandAxes(numbers, {1, 2})};
  Sizes size = dy.sizes().sub(1, 3);
  Val y = sampler.placesIn(boxes, size, 1), x = sampler.placesIn(boxes, size, 2);
  dy = select(sampler.contains(y, x), dy, 0);
  using Taps = SmallVector<std::pair<Val, Val>, 2>;
  auto tapsAt = [&](Val place) -> Taps {
    if (isNearest)
      return {{roundAway(place), scalarOf(kReal, 1)}};
    Val share = expandAxes(select(isFinite(place), place - floor(place), 0), {-1});
    return {{floor(place), 1 - share}, {ceil(place), share}};
  };
  Vals shares, places;
  for (auto [row, down] : tapsAt(y))
    for (auto [column, across] : tapsAt(x)) {
      shares.push_back(dy * down * across);
      places.push_back(sampler.numbers(row, column));
    }
  return reshape(combineSegments(Combiner::Sum, concat(shares, 0), concat(places, 0),
                                 shape.sub(0, 3).product()),
                 shape);
}

Val cropAndResizeBoxGradient(Val dy, Val images, Val boxes, Val numbers) {
  Sampler sampler{images, expandAxes(numbers, {1, 2})};
  Sizes size = dy.sizes().sub(1, 3);
  Val y = sampler.placesIn(boxes, size, 1), x = sampler.placesIn(boxes, size, 2);
  auto read = [&](Val row, Val column) { return sampler.pixels(row, column); };
  Vals edges(4);
  for (int64_t axis : {1, 2}) {
    auto at = [&](Val (*whole)(Val)) {
      return interpolated(axis == 1 ? whole(y) : y, axis == 2 ? whole(x) : x, false, read);
    };
    Val slopes = select(sampler.contains(y, x), dy * (at(ceil) - at(floor)), 0);
    Val moves = reduce(Combiner::Sum, slopes, {3 - axis, 3});
    // A place is linear in the two edges of its box.
    auto byEdges = [&](double start, double end) {
      Val rates = croppedPlaces(cast(iota(size[axis - 1]), kReal), scalarOf(kReal, start),
                                scalarOf(kReal, end), images.size(axis), size[axis - 1]);
      return reduce(Combiner::Sum, moves * rates, {1});
    };
    edges[axis - 1] = byEdges(1, 0);
    edges[axis + 1] = byEdges(0, 1);
  }
  return stack(edges, 1);
}

Val projectImages(Val images, Val transforms, const Sizes &size, bool isNearest, Border border,
                  Val outside) {
  auto t = [&](int64_t k) { return expandAxes(pickAt(transforms, 1, k), {1, 2}); };
  Val row = cast(iota(size[0], 1, 3), kReal), column = cast(iota(size[1], 2, 3), kReal);
  Val depth = t(6) * column + t(7) * row + 1;
  Val x = (t(0) * column + t(1) * row + t(2)) / depth,
      y = (t(3) * column + t(4) * row + t(5)) / depth;
  Val values = sampleImages(images, iota(images.size(0), 0, 3), y, x, isNearest, border, outside);
  return select(expandAxes(equal(depth, 0), {-1}), outside, values);
}

} // namespace lathe
