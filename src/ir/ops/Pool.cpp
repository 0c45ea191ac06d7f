// Pooling, and the walk over a window that convolution shares with it.
#include "ir/analysis/Work.h"
#include "ir/build/Bounds.h"
#include "ir/ops/Kernels.h"

namespace lathe {

/// A value for each spatial axis, with `ends` for the batch and the channels.
static Ints withEnds(IntsRef values, int64_t ends) { return join(Ints{ends}, values, Ints{ends}); }

static Ints tapOffsets(IntsRef tap, const Window &window) {
  Ints offsets(tap);
  for (auto [offset, dilation] : llvm::zip(offsets, window.dilations))
    offset *= dilation;
  return withEnds(offsets, 0);
}

/// Calls `visit` with the number and the view of each of `windowTaps`.
static void forEachTap(const Tensor &x, IntsRef extent, Window window, const Tensor &fill,
                       function_ref<void(int64_t, const Tensor &)> visit) {
  Spec image = Spec::of(x.dtype(), x.shape());
  if (window.same)
    window = window.withSamePadding(spatial(image), extent);
  Ints shape =
      join(Ints{x.dim(0)}, valuesOf(window.slide(spatial(image), extent)), Ints{x.dim(-1)});
  Tensor padded = padTensor(x, withEnds(window.low, 0), withEnds(window.high, 0), fill).resident();
  int64_t number = 0;
  forEachIndex(extent, [&](IntsRef tap) {
    visit(number++, padded.slice(tapOffsets(tap, window), shape, withEnds(window.strides, 1)));
  });
}

Val padFor(Val x, IntsRef extent, const Window &window, const Operand &fill) {
  Spec image = x.spec();
  requireMinRank(image, 2, "the image");
  window.slide(spatial(image), extent);
  Sizes low = withEnds(window.low, 0), high = withEnds(window.high, 0);
  for (int64_t axis = 0; window.same && axis < window.rank(); ++axis) {
    Size rest = (x.size(axis + 1) - 1) % window.strides[axis] + 1;
    Size total = larger(window.reach(axis, extent[axis]) - rest, 0);
    low[axis + 1] = total / 2;
    high[axis + 1] = total - low[axis + 1];
  }
  return pad(x, low, high, fill);
}

Vals windowTaps(Val x, IntsRef extent, const Window &window, const Operand &fill) {
  x = padFor(x, extent, window, fill);
  requireFewToUnroll(elementCount(extent), "places in a window");
  Sizes shape = x.sizes();
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    Size starts = shape[axis + 1] - (window.reach(axis, extent[axis]) - 1);
    shape[axis + 1] = ceilDiv(starts.isStatic() ? larger(starts, 0) : starts, window.strides[axis]);
  }
  Vals taps;
  forEachIndex(extent, [&](IntsRef tap) {
    taps.push_back(slice(x, tapOffsets(tap, window), shape, withEnds(window.strides, 1)));
  });
  return taps;
}

Factors imageFactors(mlir::Operation *op, Factors::Kind space, Factors::Kind channels) {
  Factors factors(op);
  Val result = op->getResult(0);
  for (int64_t axis = 0, last = result.rank() - 1; axis <= last; ++axis)
    factors.operands[0][axis] = factors.results[0][axis] =
        factors.add(result.dim(axis), axis == 0      ? Factors::Kind::Parallel
                                      : axis == last ? channels
                                                     : space);
  return factors;
}

Val pool(Combiner combiner, Val x, IntsRef extent, const Window &window) {
  return emit<PoolOp>(x, combiner, extent, window.strides, window.dilations, window.low,
                      window.high, window.same);
}

Specs PoolOp::infer(Shapes op) {
  using enum Combiner;
  Spec x = op.getInput();
  requireMinRank(x, 2, "the image");
  requireCombiner(op.getCombiner(), {Sum, Prod, Max, Min, Mean}, x);
  if (op.getCombiner() == Mean)
    requireType(x, kFloat, "the operand of a mean");
  return Spec(x.dtype, join(Dims{x.dim(0)}, Window::of(op).slide(spatial(x), op.getExtent()),
                            Dims{x.dim(-1)}));
}

Tensor PoolOp::evaluate(Args op, const Spec &spec) {
  DType dtype = accumulatorOf(spec.dtype);
  auto combineTaps = [&](const Tensor &x) {
    Tensor result = identityOf(op.getCombiner(), dtype);
    forEachTap(x, op.getExtent(), Window::of(op), identityOf(op.getCombiner(), dtype),
               [&](int64_t, const Tensor &tap) {
                 result = evaluateBinary(functionOf(op.getCombiner()), result, tap);
               });
    return result;
  };
  Tensor result = combineTaps(op.getInput().cast(dtype));
  if (op.getCombiner() == Combiner::Mean) {
    Tensor ones = Tensor::scalar(dtype, 1).broadcast(withEnds(spatial(op.getInput().shape()), 1));
    result = evaluateBinary(Binary::Div, result, combineTaps(ones));
  }
  return result.cast(spec.dtype);
}

Replacement PoolOp::simplify() {
  Val x = getInput();
  Window window = Window::of(*this);
  if (window.same)
    window = window.withSamePadding(spatial(x.spec()), getExtent());
  if (window.same != getSame())
    return pool(getCombiner(), x, getExtent(), window);
  auto isOne = [](int64_t value) { return value == 1; };
  if (!window.isPadded() && llvm::all_of(getExtent(), isOne) && llvm::all_of(getStrides(), isOne))
    return x;
  return {};
}

double PoolOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  constexpr double kStartingALoop = 256;
  return (placesIn(result.sizes()) + kStartingALoop) * placesIn(getExtent()) +
         placesUnder(Window::of(*this), operands[0].sizes(), getExtent(), false);
}

Factors PoolOp::getFactors() {
  return imageFactors(*this, Factors::Kind::Windowed, Factors::Kind::Parallel);
}

/// Pooling without padding, then over images of two axes, and at last tap by tap.
Replacement PoolOp::decompose() {
  Val x = getInput();
  Combiner combiner = getCombiner();
  Window window = Window::of(*this);
  IntsRef extent = getExtent();
  int64_t rank = window.rank(), taps = elementCount(extent);
  if (window.isPadded()) {
    auto overPadded = [&](Val image) {
      return pool(combiner,
                  padFor(image, extent, window, constant(identityOf(combiner, x.dtype()))), extent,
                  {window.strides, window.dilations, Ints(rank), Ints(rank)});
    };
    if (combiner != Combiner::Mean)
      return overPadded(x);
    Val result = overPadded(x);
    return result / overPadded(broadcast(scalarOf(x.dtype(), 1), x.sizes().with(0, 1).with(-1, 1)));
  }
  if (rank != 2) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      Sizes sizes = x.sizes();
      Val rows = reshape(
          x, {sizes.sub(0, axis + 1).product(), 1, sizes[axis + 1], sizes.sub(axis + 2).product()});
      rows = pool(combiner, rows, {1, extent[axis]},
                  {{1, window.strides[axis]}, {1, window.dilations[axis]}, {0, 0}, {0, 0}});
      x = reshape(rows, sizes.with(axis + 1, rows.size(2)));
    }
    return x;
  }
  if (combiner == Combiner::Sum && isFloat(x.dtype()))
    return pool(Combiner::Mean, x, extent, window) * taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Window along = Window::plain(rank);
    Ints line(rank, 1);
    line[axis] = extent[axis];
    along.strides[axis] = window.strides[axis];
    along.dilations[axis] = window.dilations[axis];
    Vals parts = windowTaps(x, line, along);
    x = std::accumulate(parts.begin() + 1, parts.end(), parts.front(),
                        [&](Val a, Val b) { return combine(combiner, a, b); });
  }
  return combiner == Combiner::Mean ? x / taps : x;
}

} // namespace lathe
