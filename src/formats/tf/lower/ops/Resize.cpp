// Resizing. Methods that the resize op lacks weigh a few taps along one axis at a time.
#include "formats/tf/lower/ops/Rows.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

constexpr DType kReal = DType::F32;

Coordinates coordinatesOf(const Node &n) {
  bool corners = n.flag("align_corners"), centers = n.flag("half_pixel_centers");
  LATHE_REQUIRE(!corners || !centers, "align_corners and half_pixel_centers exclude each other");
  return corners   ? Coordinates::AlignCorners
         : centers ? Coordinates::HalfPixel
                   : Coordinates::Asymmetric;
}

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
  Val contains(Val pixels) const { return greaterEqual(pixels, 0) & less(pixels, from.val(kReal)); }

  /// 0 for the height, and 1 for the width.
  int64_t index;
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

Val resampled(const Node &n, function_ref<Taps(const Axis &)> tapsOf) {
  Val x = cast(n.ranked(0, 4), kReal);
  Sizes size = n.sizesOperand(1, 2);
  for (int64_t axis : {1, 2}) {
    Taps taps = tapsOf({axis - 1, x.size(axis), size[axis - 1]});
    Val pixels = looseMin(relu(taps.pixels), (x.size(axis) - 1).val(kReal));
    // A tap of no weight must not spread an infinity.
    Val weights = expandAxes(taps.weights, range(2, 5 - axis));
    Val terms = select(equal(weights, 0), 0, gather(x, cast(pixels, DType::I32), axis) * weights);
    x = reduce(Combiner::Sum, terms, {axis + 1});
  }
  return x;
}

/// Keys's cubic with slope `a` at 1, for distances up to 2.
Val cubic(Val x, double a) {
  return select(less(x, 1), ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4));
}

/// TensorFlow reads the weights from a table of 1024 steps.
Val bicubic(const Node &n) {
  Coordinates coordinates = coordinatesOf(n);
  bool centers = coordinates == Coordinates::HalfPixel;
  return resampled(n, [&](const Axis &axis) -> Taps {
    Val step = axis.step(coordinates);
    Val place = centers ? (axis.outputs() + 0.5) * step - 0.5 : axis.outputs() * step;
    Val first = floor(place) - 1, fraction = round((place - floor(place)) * 1024) / 1024;
    Val pixels = consecutive(first, 4), distances = abs(consecutive(-1 - fraction, 4));
    if (!centers)
      return {pixels, cubic(distances, -0.75)};
    return {pixels, normalized(select(axis.contains(pixels), cubic(distances, -0.5), 0))};
  });
}

Val areaAverages(const Node &n) {
  return resampled(n, [&](const Axis &axis) -> Taps {
    Val step = axis.step(coordinatesOf(n));
    Val begin = axis.outputs() * step, end = (axis.outputs() + 1) * step;
    Val pixels = consecutive(floor(begin), Size(cast(ceil(step), DType::I32)) + 1);
    return {pixels, relu(looseMin(pixels + 1, end) - looseMax(pixels, begin)) / step};
  });
}

template <int radius> Val lanczos(Val x) {
  Val angle = x * std::numbers::pi;
  return select(lessEqual(x, 1e-3), 1, radius * sin(angle) * sin(angle / radius) / square(angle));
}

Val mitchell(Val x) {
  return select(less(x, 1), (7. / 6 * x - 2) * x * x + 8. / 9,
                ((-7. / 18 * x + 2) * x - 10. / 3) * x + 16. / 9);
}

struct Kernel {
  StringRef name;
  double radius;
  /// Of a distance below the radius.
  Val (*weight)(Val);
};
constexpr Kernel kKernels[] = {
    {"lanczos1", 1, lanczos<1>},
    {"lanczos3", 3, lanczos<3>},
    {"lanczos5", 5, lanczos<5>},
    {"gaussian", 1.5, [](Val x) { return exp(-2 * square(x)); }},
    {"box", 1, [](Val x) { return (1 - sign(x - 0.5)) / 2; }},
    {"triangle", 1, [](Val x) { return 1 - x; }},
    {"keyscubic", 2, [](Val x) { return cubic(x, -0.5); }},
    {"mitchellcubic", 2, mitchell},
};

Val scaledAndTranslated(const Node &n) {
  std::string name = n.text("kernel_type", "lanczos3").lower();
  const Kernel *kernel = llvm::find_if(kKernels, [&](const Kernel &k) { return k.name == name; });
  LATHE_REQUIRE(kernel != std::end(kKernels), "the kernel {0} is unknown", quoted(name));
  return resampled(n, [&](const Axis &axis) -> Taps {
    Val step = 1 / pickAt(n[2], 0, axis.index);
    Val widening = n.flag("antialias", true) ? looseMax(step, 1) : scalarOf(kReal, 1);
    Val reach = kernel->radius * widening;
    Val place = (axis.outputs() + 0.5) * step - step * pickAt(n[3], 0, axis.index);
    Size count = smaller(2 * Size(cast(ceil(reach), DType::I32)) + 1, axis.from);
    Val pixels = consecutive(relu(ceil(place - reach - 0.5)), count);
    Val distances = abs((pixels + 0.5 - place) * (1 / widening));
    Val counts = axis.contains(pixels) & less(distances, kernel->radius) & greaterEqual(place, 0) &
                 lessEqual(place, axis.from.val(kReal));
    return {pixels, normalized(select(counts, kernel->weight(distances), 0))};
  });
}

Val resized(const Node &n, Val image, Interpolation interpolation) {
  return resize(image, n.sizesOperand(1, 2), interpolation, coordinatesOf(n));
}

} // namespace

Rows resizeRows() {
  return {
      {"ResizeBilinear",
       [](const Node &n) { return resized(n, cast(n[0], kReal), Interpolation::Linear); }},
      {"ResizeNearestNeighbor",
       [](const Node &n) { return resized(n, n[0], Interpolation::Nearest); }},
      {"ResizeBicubic", bicubic},
      {"ResizeArea", areaAverages},
      {"ScaleAndTranslate", scaledAndTranslated},
  };
}

} // namespace lathe::tf
