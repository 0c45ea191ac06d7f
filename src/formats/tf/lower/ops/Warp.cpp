// Ops that sample images at computed places.
#include "formats/tf/lower/ops/Rows.h"

namespace lathe::tf {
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
  /// The pixels at whole places, or the nearest that there are.
  Val pixels(Val y, Val x) const {
    auto index = [&](Val place, int64_t axis) {
      return cast(held(select(isNan(place), 0, place), axis), DType::I32);
    };
    Val rows = images * source.size(1).val() + index(y, 1);
    return gather(reshape(source, {source.sizes().sub(0, 3).product(), source.size(3)}),
                  rows * source.size(2).val() + index(x, 2));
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

Val cropped(const Node &n) {
  Sampler sampler{cast(n.ranked(0, 4), kReal), expandAxes(n.ranked(2, 1), {1, 2})};
  Sizes size = n.sizesOperand(3, 2);
  auto placesAlong = [&](int64_t axis) {
    auto edge = [&](int64_t k) { return expandAxes(pickAt(n.ranked(1, 2), 1, k), {1, 2}); };
    Val from = edge(axis - 1), to = edge(axis + 1), last = sampler.last(axis);
    Size count = size[axis - 1];
    Val step = (to - from) * last / (count - 1).val(kReal);
    return select(greater(count.val(), 1), from * last + cast(iota(count, axis, 3), kReal) * step,
                  0.5 * (from + to) * last);
  };
  Val y = placesAlong(1), x = placesAlong(2);
  Val values = interpolated(y, x, n.choice("method", {"bilinear", "nearest"}, "bilinear") == 1,
                            [&](Val row, Val column) { return sampler.pixels(row, column); });
  return select(sampler.contains(y, x), values, n.real("extrapolation_value", 0));
}

enum class Fill { Constant, Nearest, Reflect, Wrap };

/// Brings a place outside the image back, as the fill mode says.
Val folded(const Sampler &sampler, Fill fill, Val place, int64_t axis) {
  Val last = sampler.last(axis), length = last + 1;
  if (fill == Fill::Reflect) {
    Val phase = floorMod(place, 2 * length);
    place = select(less(phase, length), phase, 2 * length - phase - 1);
  } else if (fill == Fill::Wrap) {
    Val turns = floor(abs(place) / looseMax(last, 1));
    place = select(less(place, 0), place + length * (turns + 1),
                   select(greater(place, last), place - length * turns, place));
  }
  return fill == Fill::Constant ? place : sampler.held(place, axis);
}

Val projected(const Node &n) {
  Val image = n.ranked(0, 4);
  DType working = image.dtype() == DType::F64 ? DType::F64 : kReal;
  Sampler sampler{cast(image, working), iota(image.size(0), 0, 3)};
  Sizes size = n.sizesOperand(2, 2);
  Val outside = n.numOperands() > 3 ? cast(n[3], working) : scalarOf(working, 0);
  auto fill = Fill(n.choice("fill_mode", {"CONSTANT", "NEAREST", "REFLECT", "WRAP"}, "CONSTANT"));

  auto t = [&](int64_t k) { return expandAxes(pickAt(n.ranked(1, 2), 1, k), {1, 2}); };
  Val row = cast(iota(size[0], 1, 3), kReal), column = cast(iota(size[1], 2, 3), kReal);
  Val depth = t(6) * column + t(7) * row + 1;
  Val x = folded(sampler, fill, (t(0) * column + t(1) * row + t(2)) / depth, 2);
  Val y = folded(sampler, fill, (t(3) * column + t(4) * row + t(5)) / depth, 1);
  Val values = interpolated(
      y, x, n.choice("interpolation", {"BILINEAR", "NEAREST"}) == 1,
      [&](Val i, Val j) { return select(sampler.contains(i, j), sampler.pixels(i, j), outside); });
  return cast(select(expandAxes(equal(depth, 0), {-1}), outside, values), image.dtype());
}

} // namespace

Rows warpRows() {
  return {
      {"CropAndResize", cropped},
      {"ImageProjectiveTransformV2 ImageProjectiveTransformV3", projected},
  };
}

} // namespace lathe::tf
