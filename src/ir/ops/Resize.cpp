// Coordinates are computed in float32, in TensorFlow's order of operations, as its rounding decides
// which pixel is nearest.
#include "ir/analysis/Work.h"
#include "ir/ops/Kernels.h"

namespace lathe {

Val resize(Val x, const Sizes &size, Interpolation interpolation, Coordinates coordinates) {
  return emit<ResizeOp>(x, size.vector(), interpolation, coordinates);
}

Specs ResizeOp::infer(Shapes op) {
  Spec x = op.getInput();
  requireRank(x, 4, "the image");
  LATHE_REQUIRE(x.dim(1) != 0 && x.dim(2) != 0, "an empty image cannot be resized");
  if (op.getInterpolation() == Interpolation::Linear)
    requireType(x, kFloat, "an image to interpolate");
  Dims size = perAxis(op.getSize(), 2, "the new size");
  return Spec(x.dtype, {x.dim(0), size[0], size[1], x.dim(3)});
}

Tensor ResizeOp::evaluate(Args op, const Spec &result) {
  bool aligns = op.getCoordinates() == Coordinates::AlignCorners;
  float half = op.getCoordinates() == Coordinates::HalfPixel ? 0.5F : 0;
  Tensor x = op.getInput().cast(accumulatorOf(result.dtype));
  for (int64_t axis : {2, 1}) {
    int64_t from = x.dim(axis), to = result.dim(axis).value(), shrink = aligns && to > 1;
    float scale = static_cast<float>(from - shrink) / static_cast<float>(to - shrink);
    auto pixel = [&](float place) { return std::clamp<int64_t>(place, 0, from - 1); };
    Ints nearest, below, above, shape(4, 1);
    SmallVector<float> weights;
    for (int64_t i = 0; i < to; ++i) {
      float centre = (static_cast<float>(i) + half) * scale, place = centre - half;
      nearest.push_back(pixel(aligns ? std::round(centre) : std::floor(centre)));
      below.push_back(pixel(std::floor(place)));
      above.push_back(pixel(std::ceil(place)));
      weights.push_back(place - std::floor(place));
    }
    if (op.getInterpolation() == Interpolation::Nearest) {
      x = takeAlong(x, axis, nearest);
      continue;
    }
    shape[axis] = to;
    Tensor first = takeAlong(x, axis, below);
    Tensor rise = evaluateBinary(Binary::Sub, takeAlong(x, axis, above), first);
    x = evaluateBinary(Binary::Add, first,
                       evaluateBinary(Binary::Mul, rise, Tensor::of<float>(weights, shape)));
  }
  return x.cast(result.dtype);
}

Replacement ResizeOp::simplify() {
  Val x = getInput();
  return x.dims() == Val(getResult()).dims() ? x : Val();
}

double ResizeOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  Ints x = operands[0].sizes(), y = result.sizes();
  return 4 * placesIn({x[0], std::max(x[1], y[1]), y[2], x[3]});
}

Factors ResizeOp::getFactors() {
  return imageFactors(*this, Factors::Kind::Whole, Factors::Kind::Parallel);
}

Replacement ResizeOp::decompose() {
  bool aligns = getCoordinates() == Coordinates::AlignCorners;
  double half = getCoordinates() == Coordinates::HalfPixel ? 0.5 : 0;
  Val x = getInput();
  Sizes size = Val(getSize());
  for (int64_t axis : {2, 1}) {
    Size from = x.size(axis), to = size[axis - 1];
    Val scale = (from - aligns).val(DType::F32) / larger(to - aligns, 1).val(DType::F32);
    Val centre = (lathe::cast(iota(to), DType::F32) + half) * scale, place = centre - half;
    auto pixels = [&](Val places) {
      return gather(x, max(min(lathe::cast(places, DType::I32), (from - 1).val()), 0), axis);
    };
    if (getInterpolation() == Interpolation::Nearest) {
      x = pixels(aligns ? roundAway(centre) : floor(centre));
      continue;
    }
    Val weights = reshape(place - floor(place), Sizes{1, 1, 1, 1}.with(axis, to));
    Val first = pixels(floor(place));
    x = first + (pixels(ceil(place)) - first) * lathe::cast(weights, x.dtype());
  }
  return x;
}

} // namespace lathe
