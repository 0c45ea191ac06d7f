#include "formulas/Gradients.h"

#include "formulas/Segments.h"

namespace lathe {

Val broadcastGradient(Val dy, const Sizes &shape) {
  Ints ones = range(dy.rank());
  llvm::erase_if(ones, [&](int64_t axis) { return shape[axis] != 1; });
  dy = reduce(Combiner::Sum, dy, ones, true);
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size.isStatic() || size == dy.size(axis) || dy.dim(axis) == 1)
      continue;
    // The axis is 1 or whole, which shows only as the model runs.
    Sizes sizes = dy.sizes(), split = {size, sizes[axis] / larger(size, 1)};
    dy = reduce(Combiner::Sum, reshape(dy, join(sizes.sub(0, axis), split, sizes.sub(axis + 1))),
                {static_cast<int64_t>(axis) + 1});
  }
  return dy;
}

Vals batchNormGradients(Val dy, Val x, Val scale, Val mean, Val variance, double epsilon,
                        bool areOwn) {
  Ints axes = range(x.rank() - 1);
  Val inverse = rsqrt(variance + epsilon), normal = (x - mean) * inverse;
  Val ofScale = reduce(Combiner::Sum, dy * normal, axes),
      ofOffset = reduce(Combiner::Sum, dy, axes);
  if (areOwn) {
    Val count = x.count(axes).val(x.dtype());
    dy = dy - ofOffset / count - normal * (ofScale / count);
  }
  return {dy * (scale * inverse), ofScale, ofOffset};
}

Val localNormGradient(Val dy, Val x, Val y, int64_t radius, double bias, double alpha,
                      double beta) {
  LATHE_REQUIRE(radius >= 0, "the radius must not be negative");
  if (x.dim(-1).isStatic())
    radius = std::min(radius, x.shape().back());
  auto nearby = [&](Val terms) {
    Window window = Window::plain(2);
    window.low[1] = window.high[1] = radius;
    Val rows = reshape(terms, {1, x.count(range(x.rank() - 1)), x.size(-1), 1});
    return reshape(pool(Combiner::Sum, rows, {1, 2 * radius + 1}, window), x.sizes());
  };
  Val base = bias + alpha * nearby(square(x));
  return dy * pow(base, -beta) - 2 * alpha * beta * x * nearby(dy * y / base);
}

Val mirrorPadGradient(Val dy, const Margins &margins, PadMode mode) {
  int64_t edge = mode == PadMode::Reflect;
  for (int64_t axis : range(dy.rank())) {
    Size low = margins.low[axis], high = margins.high[axis], length = dy.size(axis) - low - high;
    auto folded = [&](const Size &from, const Size &count, const Size &to) {
      return padAxis(reverse(sliceAxis(dy, axis, from, count), {axis}), axis, to,
                     length - to - count);
    };
    Val sum = sliceAxis(dy, axis, low, length);
    if (low != 0)
      sum = sum + folded(0, low, edge);
    if (high != 0)
      sum = sum + folded(low + length, high, length - edge - high);
    dy = sum;
  }
  return dy;
}

Vals straightThroughGradients(Val dy, Val x, Val low, Val high, IntsRef axes) {
  auto where = [&](Val holds) { return dy * cast(holds, dy.dtype()); };
  return {where(greaterEqual(x, low) & lessEqual(x, high)),
          reduce(Combiner::Sum, where(less(x, low)), axes),
          reduce(Combiner::Sum, where(greater(x, high)), axes)};
}

LstmGradients::LstmGradients(const LstmStep &step, Val before, ArrayRef<Val> peepholes,
                             Val ofMemory, Val ofHidden) {
  auto slope = [](Val gate) { return gate * (1 - gate); };
  output = ofHidden * step.squashed * slope(step.output);
  ofMemory = ofMemory + ofHidden * step.output * (1 - square(step.squashed));
  if (!peepholes.empty())
    ofMemory = ofMemory + output * peepholes[2];
  input = ofMemory * step.candidate * slope(step.input);
  forget = ofMemory * before * slope(step.forget);
  candidate = ofMemory * step.input * (1 - square(step.candidate));
  memory = ofMemory * step.forget;
  if (!peepholes.empty())
    memory = memory + input * peepholes[0] + forget * peepholes[1];
}

Val sumAtPlaces(Val shares, Val places, const Sizes &shape) {
  return reshape(combineSegments(Combiner::Sum, shares, places, shape.product()), shape);
}

Val averagePoolGradient(Val dy, const Sizes &shape, IntsRef extent, const Window &window) {
  int64_t last = dy.rank() - 1;
  Sizes plane = shape.with(0, 1).with(last, 1);
  Val pixels = reshape(iota(plane.product()), plane);
  // Padding has the place -1, and so drops out.
  Val places = squeeze(concat(windowTaps(pixels, extent, window, -1), 0), {last});
  Val sizes = reduce(Combiner::Sum, cast(greaterEqual(places, 0), dy.dtype()), {0});
  Val shares = broadcast(moveAxis(dy, 0, -2) / expandAxes(sizes, {last - 1, last}),
                         join(places.sizes(), Sizes{dy.size(0), dy.size(last)}));
  Val sums = combineSegments(Combiner::Sum, shares, places, plane.product());
  return reshape(moveAxis(sums, 1, 0), shape);
}

Val tiedMaxPoolGradient(Val dy, Val x, Val y, IntsRef extent, const Window &window, double margin) {
  Vals shares = windowTaps(x, extent, window);
  for (Val &tap : shares)
    tap = select(less(abs(tap - y), margin), dy, 0);
  Vals places = windowTaps(reshape(iota(x.sizes().product()), x.sizes()), extent, window, -1);
  return sumAtPlaces(concat(shares, 0), concat(places, 0), x.sizes());
}

} // namespace lathe
