#include "formulas/Resampling.h"

#include "formulas/Segments.h"
#include "ir/rewrite/Fold.h"
#include "support/Names.h"

namespace lathe {
namespace {

constexpr DType kReal = DType::F32;

/// One axis of a resize.
struct Axis {
  /// The numbers of the result's pixels, as a column.
  Val outputs() const { return cast(iota(to, 0, 2), kReal); }
  /// The distance in the input between two pixels of the result.
  Val step(Coordinates coordinates) const {
    Val plain = from.val(kReal) / to.val(kReal);
    if (coordinates != Coordinates::AlignCorners)
      return plain;
    return select(greater(to.val(), 1), (from - 1).val(kReal) / (to - 1).val(kReal), plain);
  }
  /// Where the result's pixels lie in the input, as a column.
  Val places(Coordinates coordinates) const {
    return coordinates == Coordinates::HalfPixel ? (outputs() + 0.5) * step(coordinates) - 0.5
                                                 : outputs() * step(coordinates);
  }
  Val contains(Val pixels) const { return greaterEqual(pixels, 0) & less(pixels, from.val(kReal)); }

  Size from, to;
};

/// Both are float32 [result's pixels, taps]. A pixel outside the image stands for the nearest one.
struct Taps {
  Val pixels, weights;
};

Val consecutive(Val first, const Size &count) { return first + cast(iota(count), kReal); }

Val normalized(Val weights) {
  Val sum = reduce(Combiner::Sum, weights, {1}, true);
  return select(less(abs(sum), 1000 * double{std::numeric_limits<float>::min()}), 0, weights / sum);
}

Val weighed(Val x, int64_t axis, const Taps &taps) {
  Val pixels = looseMin(relu(taps.pixels), (x.size(axis) - 1).val(kReal));
  // A tap of no weight must not spread an infinity.
  Val weights = cast(expandAxes(taps.weights, range(2, x.rank() + 1 - axis)), x.dtype());
  Val terms = select(equal(weights, 0), 0, gather(x, cast(pixels, DType::I32), axis) * weights);
  return reduce(Combiner::Sum, terms, {axis + 1});
}

/// The transpose of `weighed`, for an axis that was `from` long.
Val spreadBack(Val dy, int64_t axis, const Size &from, const Taps &taps) {
  Val pixels = cast(looseMin(relu(taps.pixels), (from - 1).val(kReal)), DType::I32);
  Val rows = moveAxis(dy, axis, 0),
      flat = reshape(rows, {rows.size(0), 1, rows.sizes().sub(1).product()});
  Val weights = cast(expandAxes(taps.weights, {2}), dy.dtype());
  Val sums = combineSegments(Combiner::Sum, flat * weights, pixels, from);
  return moveAxis(reshape(sums, rows.sizes().with(0, from)), 0, axis);
}

/// The same as `weighed`, with a term for each of a few taps, which keeps the rank and lets the
/// layout change.
Val weighedByTap(Val x, int64_t axis, const Taps &taps) {
  constexpr int64_t kMostTaps = 4;
  int64_t count = taps.pixels.shape()[1];
  if (count <= 0 || count > kMostTaps)
    return weighed(x, axis, taps);
  Val pixels = cast(looseMin(relu(taps.pixels), (x.size(axis) - 1).val(kReal)), DType::I32), sum;
  for (int64_t tap : range(count)) {
    Val weights = expandAxes(pickAt(taps.weights, 1, tap), range(1, x.rank() - axis));
    Val term = gather(x, pickAt(pixels, 1, tap), axis) * cast(weights, x.dtype());
    sum = sum ? sum + term : term;
  }
  return sum;
}

/// Keys's cubic with slope `a` at 1, for distances up to 2.
Val cubic(Val x, double a) {
  return select(less(x, 1), ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4));
}

template <int radius> Val lanczos(Val x) {
  Val angle = x * std::numbers::pi;
  return select(lessEqual(x, 1e-3), 1, radius * sin(angle) * sin(angle / radius) / square(angle));
}

Val mitchell(Val x) {
  return select(less(x, 1), (7. / 6 * x - 2) * x * x + 8. / 9,
                ((-7. / 18 * x + 2) * x - 10. / 3) * x + 16. / 9);
}

struct NamedKernel {
  StringRef name;
  double radius;
  /// Of a distance below the radius.
  Val (*weight)(Val);
};
constexpr NamedKernel kKernels[] = {
    {"lanczos1", 1, lanczos<1>},
    {"lanczos3", 3, lanczos<3>},
    {"lanczos5", 5, lanczos<5>},
    {"gaussian", 1.5, [](Val x) { return exp(-2 * square(x)); }},
    {"box", 1, [](Val x) { return (1 - sign(x - 0.5)) / 2; }},
    {"triangle", 1, [](Val x) { return 1 - x; }},
    {"keyscubic", 2, [](Val x) { return cubic(x, -0.5); }},
    {"mitchellcubic", 2, mitchell},
};

bool isNearest(ResampleMethod method) { return method < ResampleMethod::Linear; }

/// As a column.
Val placesOf(const Axis &axis, const ResampledAxis &given, PixelMapping mapping) {
  using enum PixelMapping;
  Val outputs = axis.outputs(), from = axis.from.val(kReal), to = axis.to.val(kReal);
  Val exact = given.scale ? from * given.scale : to;
  auto scaled = [&](Val place) { return given.scale ? place / given.scale : place * (from / to); };
  if (mapping == Crop)
    return croppedPlaces(outputs, given.start, given.end, axis.from, axis.to);
  if (mapping == AlignCorners)
    return select(greater(exact, 1), outputs * (from - 1) / (exact - 1), 0);
  if (mapping == Asymmetric)
    return scaled(outputs);
  Val places = scaled(outputs + 0.5) - 0.5;
  if (mapping == HalfPixelCentred)
    return places + from / 2 * (1 - to / exact);
  return mapping == HalfPixel ? places : select(greater(to, 1), places, 0);
}

Val nearestPixels(const Axis &axis, Val places, ResampleMethod method) {
  using enum ResampleMethod;
  places = squeeze(places, {1});
  Val whole = method == Floor       ? floor(places)
              : method == Ceil      ? ceil(places)
              : method == RoundDown ? ceil(places - 0.5)
                                    : floor(places + 0.5);
  return cast(looseMin(relu(whole), (axis.from - 1).val(kReal)), DType::I32);
}

Taps tapsOf(const Axis &axis, const ResampledAxis &given, Val places, const Resampling &how) {
  bool isCubic = how.method == ResampleMethod::Cubic;
  Val step = given.scale ? 1 / given.scale : axis.step(Coordinates::HalfPixel);
  Val widening = how.antialias ? looseMax(step, 1) : scalarOf(kReal, 1);
  Val reach = (isCubic ? 2 : 1) * widening;
  Val pixels = consecutive(floor(places - reach) + 1, Size(cast(ceil(2 * reach), DType::I32)));
  Val distances = abs(pixels - places) / widening;
  Val weights = isCubic ? select(less(distances, 2), cubic(distances, how.cubicSlope), 0)
                        : relu(1 - distances);
  if (how.excludesOutside)
    weights = select(axis.contains(pixels), weights, 0);
  return {pixels, how.excludesOutside || how.antialias ? normalized(weights) : weights};
}

/// Whether the op with these coordinates takes the nearest pixels that `how` does. That turns on
/// float32's rounding, so both are tried.
bool takesSamePixels(const Axis &axis, const ResampledAxis &given, const Resampling &how,
                     Coordinates coordinates) {
  Tensor wanted =
      constantValue(nearestPixels(axis, placesOf(axis, given, how.mapping), how.method));
  Tensor taken = constantValue(
      resize(iota(axis.from, 1, 4), {axis.to, 1}, Interpolation::Nearest, coordinates));
  return wanted && taken && wanted.toVector<int64_t>() == taken.toVector<int64_t>();
}

/// Whether the op with these coordinates does to an axis what `how` does.
bool agrees(const Axis &axis, const ResampledAxis &given, const Resampling &how,
            Coordinates coordinates) {
  using enum PixelMapping;
  constexpr int64_t kLongestTried = 1 << 16;
  bool isStatic = axis.from.isStatic() && axis.to.isStatic();
  if (isNearest(how.method) && isStatic)
    return std::max(axis.from.value(), axis.to.value()) <= kLongestTried &&
           takesSamePixels(axis, given, how, coordinates);

  double scale = given.scale ? given.scale.splat().value_or(0) : 0;
  bool isWhole = scale >= 1 && scale <= kLongestTried && scale == std::trunc(scale) &&
                 axis.from * static_cast<int64_t>(scale) == axis.to;
  bool isExact = isStatic && static_cast<double>(axis.from.value()) * scale == axis.to.value();
  if (given.scale && !isWhole && !isExact)
    return false;
  bool isHalfPixel = how.mapping == HalfPixel || how.mapping == HalfPixelCentred ||
                     (how.mapping == HalfPixelOrFirst && (axis.to.value() > 1 || scale >= 2));
  Coordinates own = coordinatesOf(how.mapping == AlignCorners, isHalfPixel);
  if (own == Coordinates::Asymmetric && how.mapping != Asymmetric)
    return false;
  if (!isNearest(how.method))
    return coordinates == own &&
           (!how.antialias || scale >= 1 || (isStatic && axis.to.value() >= axis.from.value()));
  // Growing by a power of two is exact, and the same for each length.
  if (given.scale)
    return isWhole && how.mapping != AlignCorners && coordinates != Coordinates::AlignCorners &&
           llvm::isPowerOf2_64(static_cast<uint64_t>(scale)) &&
           takesSamePixels({2, 2 * static_cast<int64_t>(scale)}, given, how, coordinates);
  return coordinates == own && how.mapping == Asymmetric && how.method == ResampleMethod::Floor;
}

/// Null if the op cannot do it.
Val asResizeOp(Val x, ArrayRef<ResampledAxis> axes, const Resampling &how) {
  if (axes.empty() || axes.size() > 2 || x.rank() > 4 || how.mapping == PixelMapping::Crop ||
      how.method == ResampleMethod::Cubic)
    return {};
  for (Coordinates coordinates :
       {Coordinates::Asymmetric, Coordinates::HalfPixel, Coordinates::AlignCorners}) {
    auto fits = [&](const ResampledAxis &each) {
      return agrees({x.size(each.axis), each.to}, each, how, coordinates);
    };
    if (!llvm::all_of(axes, fits))
      continue;
    Ints added = range(x.rank(), 4), spatial;
    Val image = expandAxes(x, added);
    Sizes shape = image.sizes();
    for (const ResampledAxis &each : axes) {
      shape[each.axis] = each.to;
      spatial.push_back(each.axis);
    }
    if (spatial.size() == 1)
      spatial.push_back(spatial[0] == 2 ? 3 : 2);
    return squeeze(
        resizeAlong(image, spatial, shape,
                    isNearest(how.method) ? Interpolation::Nearest : Interpolation::Linear,
                    coordinates),
        added);
  }
  return {};
}

} // namespace

Val resizeAlong(Val x, Ints axes, const Sizes &shape, Interpolation interpolation,
                Coordinates coordinates) {
  llvm::sort(axes);
  Ints rest = otherAxes(axes, 4), order = {rest[0], axes[0], axes[1], rest[1]};
  Val y = resize(transpose(x, order), pick(shape, axes), interpolation, coordinates);
  return transpose(y, inversePermutation(order));
}

Coordinates coordinatesOf(bool alignCorners, bool halfPixelCenters) {
  LATHE_REQUIRE(!alignCorners || !halfPixelCenters,
                "align_corners and half_pixel_centers exclude each other");
  return alignCorners       ? Coordinates::AlignCorners
         : halfPixelCenters ? Coordinates::HalfPixel
                            : Coordinates::Asymmetric;
}

Val croppedPlaces(Val outputs, Val start, Val end, const Size &from, const Size &to) {
  Val last = (from - 1).val(kReal), step = (end - start) * last / (to - 1).val(kReal);
  return select(greater(to.val(), 1), start * last + outputs * step, 0.5 * (start + end) * last);
}

Val resample(Val x, ArrayRef<ResampledAxis> axes, const Resampling &how) {
  LATHE_REQUIRE(isNearest(how.method) || isFloat(x.dtype()),
                "an image to interpolate must hold floats, but is {0}", typeText(x.spec()));
  SmallVector<ResampledAxis> changed;
  for (ResampledAxis each : axes) {
    each.axis = normalizeAxis(each.axis, x.rank());
    bool stays =
        each.to == x.size(each.axis) && (!each.scale || each.scale.splat() == 1) &&
        (how.mapping != PixelMapping::Crop || (each.start.splat() == 0 && each.end.splat() == 1));
    if (!stays)
      changed.push_back(each);
  }
  if (Val resized = asResizeOp(x, changed, how))
    return resized;
  Val isOutside;
  for (const ResampledAxis &each : changed) {
    Axis axis{x.size(each.axis), each.to};
    Val places = placesOf(axis, each, how.mapping);
    x = isNearest(how.method) ? gather(x, nearestPixels(axis, places, how.method), each.axis)
                              : weighedByTap(x, each.axis, tapsOf(axis, each, places, how));
    if (how.mapping != PixelMapping::Crop)
      continue;
    Val misses = less(places, 0) | greater(places, (axis.from - 1).val(kReal));
    misses = reshape(misses, Sizes(Ints(x.rank() - each.axis, 1)).with(0, each.to));
    isOutside = isOutside ? isOutside | misses : misses;
  }
  return isOutside ? select(isOutside, how.outside, x) : x;
}

static Taps cubicTableTaps(const Axis &axis, Coordinates coordinates) {
  Val place = axis.places(coordinates);
  Val first = floor(place) - 1, fraction = round((place - floor(place)) * 1024) / 1024;
  Val pixels = consecutive(first, 4), distances = abs(consecutive(-1 - fraction, 4));
  return {pixels, coordinates == Coordinates::HalfPixel
                      ? normalized(select(axis.contains(pixels), cubic(distances, -0.5), 0))
                      : cubic(distances, -0.75)};
}

Val resampleByCubicTable(Val x, int64_t index, const Size &to, Coordinates coordinates) {
  return weighed(x, index, cubicTableTaps({x.size(index), to}, coordinates));
}

Val cubicTableGradient(Val dy, int64_t index, const Size &from, Coordinates coordinates) {
  return spreadBack(dy, index, from, cubicTableTaps({from, dy.size(index)}, coordinates));
}

Val linearResizeGradient(Val dy, int64_t index, const Size &from, Coordinates coordinates) {
  Val place = Axis{from, dy.size(index)}.places(coordinates), share = place - floor(place);
  return spreadBack(dy, index, from,
                    {concat({floor(place), ceil(place)}, 1), concat({1 - share, share}, 1)});
}

Val nearestResizeGradient(Val dy, int64_t index, const Size &from, Coordinates coordinates) {
  Size to = dy.size(index);
  Val pixels = resize(cast(iota(from, 1, 4), kReal), {to, 1}, Interpolation::Nearest, coordinates);
  Val sums = combineSegments(Combiner::Sum, moveAxis(dy, index, 0), reshape(pixels, {to}), from);
  return moveAxis(sums, 0, index);
}

Val resampleByArea(Val x, int64_t index, const Size &to, Coordinates coordinates) {
  Axis axis{x.size(index), to};
  Val step = axis.step(coordinates);
  Val begin = axis.outputs() * step, end = (axis.outputs() + 1) * step;
  Val pixels = consecutive(floor(begin), Size(cast(ceil(step), DType::I32)) + 1);
  return weighed(x, index,
                 {pixels, relu(looseMin(pixels + 1, end) - looseMax(pixels, begin)) / step});
}

static Taps kernelTaps(const Axis &axis, Val scale, Val translation, StringRef name,
                       bool antialias) {
  const NamedKernel *kernel = std::ranges::find(kKernels, name, &NamedKernel::name);
  LATHE_REQUIRE(kernel != std::end(kKernels), "the kernel {0} is unknown", quoted(name));
  Val step = 1 / scale;
  Val widening = antialias ? looseMax(step, 1) : scalarOf(kReal, 1);
  Val reach = kernel->radius * widening;
  Val place = (axis.outputs() + 0.5) * step - step * translation;
  Size count = smaller(2 * Size(cast(ceil(reach), DType::I32)) + 1, axis.from);
  Val pixels = consecutive(relu(ceil(place - reach - 0.5)), count);
  Val distances = abs((pixels + 0.5 - place) * (1 / widening));
  Val counts = axis.contains(pixels) & less(distances, kernel->radius) & greaterEqual(place, 0) &
               lessEqual(place, axis.from.val(kReal));
  return {pixels, normalized(select(counts, kernel->weight(distances), 0))};
}

Val scaleAndTranslate(Val x, int64_t index, const Size &to, Val scale, Val translation,
                      StringRef kernel, bool antialias) {
  return weighed(x, index, kernelTaps({x.size(index), to}, scale, translation, kernel, antialias));
}

Val scaleAndTranslateGradient(Val dy, int64_t index, const Size &from, Val scale, Val translation,
                              StringRef kernel, bool antialias) {
  return spreadBack(dy, index, from,
                    kernelTaps({from, dy.size(index)}, scale, translation, kernel, antialias));
}

} // namespace lathe
