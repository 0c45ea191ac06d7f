// Convolution and its transpose.
#include "ir/ops/Conv.h"

#include "ir/analysis/Work.h"
#include "ir/build/Bounds.h"
#include "ir/ops/Kernels.h"
#include "tensor/kernels/Loops.h"

namespace lathe {
namespace {

/// The result's shape for these spatial sizes, after the checks that both ops share.
template <typename Shapes>
Spec inferImage(Shapes op, function_ref<Dims(ArrayRef<Dim>, IntsRef)> slide) {
  Spec x = op.getInput(), filter = op.getFilter();
  requireMinRank(x, 2, "the image");
  requireRank(filter, x.rank(), "the filter");
  Dim channels = inferBiasedChannels(x, filter, op.getBias());
  requireAmount(op.getGroups(), "a number of groups");
  LATHE_REQUIRE(op.getGroups() > 0 && !differs(channels % op.getGroups(), 0),
                "{0} output channels do not make {1} groups", channels.value(), op.getGroups());
  unify(x.dim(-1), filter.dim(-1) * op.getGroups(), "the channels of the image and of the filter");
  return Spec(x.dtype,
              join(Dims{x.dim(0)}, slide(spatial(x), valuesOf(spatial(filter))), Dims{channels}));
}

/// A transposed convolution that multiplies no zeros between its inputs. The places that are a
/// stride apart meet the same taps, and are a convolution with those.
Tensor convolvePhases(const Tensor &x, const Tensor &filter, const Tensor &bias,
                      const Window &window, int64_t groups, IntsRef shape) {
  Tensor image = x.dense(), weights = filter.resident(), result = Tensor::empty(x.dtype(), shape);
  result.assign(bias ? bias : Tensor::zeros(x.dtype(), {}));
  Window own = Window::plain(window.rank());
  Ints steps(x.rank(), 1), phases;
  for (auto [axis, stride, dilation] : llvm::enumerate(window.strides, window.dilations)) {
    own.dilations[axis] = dilation / std::gcd(stride, dilation);
    steps[axis + 1] = stride / std::gcd(stride, dilation);
    phases.push_back(std::min(steps[axis + 1], filter.dim(axis + 1)));
  }
  forEachIndex(phases, [&](IntsRef first) {
    Ints extent(filter.shape()), start(x.rank()), places(shape);
    for (auto [axis, tap, stride] : llvm::enumerate(first, window.strides)) {
      size_t at = axis + 1;
      int64_t place = tap * window.dilations[axis] - window.low[axis];
      start[at] = llvm::mod(place, stride);
      places[at] = llvm::divideCeilSigned(shape[at] - start[at], stride);
      extent[at] = llvm::divideCeilSigned(extent[at] - tap, steps[at]);
      int64_t skipped = (place - start[at]) / stride;
      own.low[axis] = own.reach(axis, extent[at]) - 1 + skipped;
      own.high[axis] = places[at] - x.dim(at) - skipped;
    }
    if (llvm::is_contained(places, 0))
      return;
    Tensor taps = weights.slice(join(Ints{0}, first, Ints{0}), extent, steps);
    Filter reversed(taps.reverse(range(1, x.rank() - 1)).dense(), groups, Filter::Order::Packed);
    result.slice(start, places, join(Ints{1}, window.strides, Ints{1}))
        .assign(padAndConvolve(image, reversed, bias, own, places));
  });
  return result;
}

template <typename Op> Factors filterFactors(Op op, Factors::Kind space) {
  bool isGrouped = op.getGroups() > 1;
  Factors factors =
      imageFactors(op, space, isGrouped ? Factors::Kind::Whole : Factors::Kind::Parallel);
  factors.operands[1].front() = factors.results[0].back();
  if (!isGrouped)
    factors.operands[0].back() = factors.operands[1].back() =
        factors.add(Val(op.getInput()).dim(-1), Factors::Kind::Reduced);
  if (op.getBias())
    factors.operands[2] = {factors.results[0].back()};
  return factors;
}

/// The window for an image with a height of 1 before its one axis.
Window withUnitHeight(const Window &line) {
  return {
      {1, line.strides[0]}, {1, line.dilations[0]}, {0, line.low[0]}, {0, line.high[0]}, line.same};
}

/// The window with which a convolution of the spread input is the transposed one.
Window overSpreadInput(const Window &window, IntsRef extent) {
  Window plain = Window::plain(window.rank());
  plain.dilations = window.dilations;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    plain.low[axis] = window.reach(axis, extent[axis]) - 1 - window.low[axis];
    plain.high[axis] = window.reach(axis, extent[axis]) - 1 - window.high[axis];
  }
  return plain;
}

/// A sum over the taps of the first spatial axis, whose places join the batch.
Val convolveAxisByAxis(Val x, Val filter, const Window &window, int64_t groups) {
  IntsRef extent = spatial(filter.shape());
  requireFewToUnroll(elementCount(extent.drop_back(2)), "planes of a window");
  x = padFor(x, extent, window);
  Sizes sizes = x.sizes();
  Size depth = ceilDiv(sizes[1] - (window.reach(0, extent[0]) - 1), window.strides[0]);
  Window inner = Window::plain(window.rank() - 1);
  inner.strides.assign(IntsRef(window.strides).drop_front());
  inner.dilations.assign(IntsRef(window.dilations).drop_front());
  Val sum;
  for (int64_t tap = 0; tap < extent[0]; ++tap) {
    Val planes = sliceAxis(x, 1, tap * window.dilations[0], depth, window.strides[0]);
    planes = reshape(planes, sizes.sub(1).with(0, sizes[0] * depth));
    Val part = conv(planes, pickAt(filter, 1, tap), inner, groups);
    sum = sum ? sum + part : part;
  }
  return reshape(sum, join(Sizes{sizes[0], depth}, sum.sizes().sub(1)));
}

Val convolveGroupByGroup(Val x, Val filter, const Window &window, int64_t groups) {
  requireFewToUnroll(groups, "groups");
  Size depth = filter.size(-1), width = filter.size(0) / groups;
  Vals parts;
  for (int64_t group = 0; group < groups; ++group) {
    Val channels = sliceAxis(x, -1, depth * group, depth);
    parts.push_back(conv(channels, sliceAxis(filter, 0, width * group, width), window));
  }
  return concat(parts, -1);
}

} // namespace

/// A large image is padded in bands, which stay in the cache.
static bool goesInBands(const Tensor &x, const Window &window) {
  constexpr int64_t kLargeImage = 1 << 20;
  return window.isPadded() && x.byteSize() >= kLargeImage && !x.isDeferred();
}

Tensor padAndConvolve(const Tensor &x, const Filter &filter, const Tensor &bias, Window window,
                      IntsRef shape) {
  if (window.same)
    window = window.withSamePadding(spatial(Spec::of(x.dtype(), x.shape())),
                                    spatial<int64_t>(filter.shape));
  Tensor result = Tensor::empty(x.dtype(), shape);
  if (filter.pads() || !window.isPadded()) {
    convolve(result, x, filter, bias, window.strides, window.dilations, window.low);
    return result;
  }
  Ints low = join(Ints{0}, window.low, Ints{0}), high = join(Ints{0}, window.high, Ints{0});
  auto slide = [&](const Tensor &out, IntsRef before, IntsRef after) {
    convolve(out, padTensor(x, before, after, Tensor::zeros(x.dtype(), {})), filter, bias,
             window.strides, window.dilations);
  };
  if (!goesInBands(x, window) || llvm::is_contained(join(shape, filter.shape), 0)) {
    slide(result, low, high);
    return result;
  }
  constexpr int64_t kPlaces = 768, kLeastRows = 4;
  int64_t places = elementCount(shape.drop_back()) / shape[1];
  int64_t rows = std::max(kPlaces / places, kLeastRows * filter.shape[1] / 2);
  auto slideBands = [&](int64_t begin, int64_t end) {
    for (int64_t top = begin * rows; top < end * rows; top += rows) {
      Tensor band = result.slice(1, top, std::min(rows, shape[1] - top));
      Ints before = low, after = high;
      before[1] -= top * window.strides[0];
      after[1] = (band.dim(1) - 1) * window.strides[0] + window.reach(0, filter.shape[1]) -
                 before[1] - x.dim(1);
      slide(band, before, after);
    }
  };
  parallelRanges(llvm::divideCeil(shape[1], rows), rows * places * shape.back(), slideBands);
  return result;
}

static Tensor convolveOnce(const Tensor &x, const Tensor &weights, const Tensor &bias,
                           const Window &window, int64_t groups, IntsRef shape) {
  Filter filter(weights, groups,
                goesInBands(x, window) ? Filter::Order::Packed : Filter::Order::Given);
  return padAndConvolve(x, filter, bias, window, shape);
}

Val conv(Val x, Val filter, const Window &window, int64_t groups, Val bias) {
  return emit<ConvOp>(x, filter, bias, window.strides, window.dilations, window.low, window.high,
                      window.same, groups);
}

Specs ConvOp::infer(Shapes op) {
  return inferImage(
      op, [&](ArrayRef<Dim> sizes, IntsRef extent) { return Window::of(op).slide(sizes, extent); });
}

Tensor ConvOp::evaluate(Args op, const Spec &result) {
  return convolveOnce(op.getInput(), op.getFilter(), op.getBias(), Window::of(op), op.getGroups(),
                      result.sizes());
}

Replacement ConvOp::simplify() {
  if (!getSame())
    return {};
  Val x = getInput(), filter = getFilter();
  Window window = Window::of(*this).withSamePadding(spatial(x.spec()), spatial(filter.shape()));
  return window.same ? Val() : conv(x, filter, window, getGroups(), getBias());
}

static double filterSteps(const Window &window, ArrayRef<Spec> operands, const Spec &result,
                          bool isSpread) {
  Ints summed(llvm::drop_begin(operands[1].sizes()));
  return productSteps(result, summed) + placesUnder(window, operands[0].sizes(), summed, isSpread);
}

double ConvOp::getMultiplications() {
  return elementsIn(Val(getResult()).shape()) * elementsIn(Val(getFilter()).shape().drop_front());
}

double ConvOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return filterSteps(Window::of(*this), operands, result, false);
}

Factors ConvOp::getFactors() { return filterFactors(*this, Factors::Kind::Windowed); }

/// Convolutions over two axes, then of one group, and at last a dense layer over patches.
Replacement ConvOp::decompose() {
  Val x = getInput(), filter = getFilter(), y;
  Window window = Window::of(*this);
  if (window.rank() == 1) {
    x = expandAxes(x, 1);
    return squeeze(conv(x, expandAxes(filter, 1), withUnitHeight(window), getGroups(), getBias()),
                   1);
  }
  if (window.rank() > 2) {
    y = convolveAxisByAxis(x, filter, window, getGroups());
  } else if (getGroups() > 1) {
    y = convolveGroupByGroup(x, filter, window, getGroups());
  } else {
    Val patches = concat(windowTaps(x, spatial(filter.shape()), window), -1);
    return dense(patches, reshape(filter, {filter.size(0), filter.sizes().sub(1).product()}),
                 getBias());
  }
  return getBias() ? y + getBias() : y;
}

Val convTranspose(Val x, Val filter, const Window &window, int64_t groups, Val bias) {
  return emit<ConvTransposeOp>(x, filter, bias, window.strides, window.dilations, window.low,
                               window.high, window.same, groups);
}

Specs ConvTransposeOp::infer(Shapes op) {
  Window window = Window::of(op);
  LATHE_REQUIRE(!window.same, "a transposed convolution needs its padding spelled out");
  return inferImage(op, [&](ArrayRef<Dim> sizes, IntsRef extent) {
    Dims result = window.slide(sizes, extent);
    for (auto [axis, size] : llvm::enumerate(result))
      size = sizes[axis] * window.strides[axis] +
             (window.reach(axis, extent[axis]) - window.strides[axis] - window.low[axis] -
              window.high[axis]);
    return result;
  });
}

Tensor ConvTransposeOp::evaluate(Args op, const Spec &result) {
  Tensor x = op.getInput(), filter = op.getFilter();
  if (x.size() == 0)
    return evaluateBinary(Binary::Add, Tensor::zeros(x.dtype(), result.sizes()),
                          op.getBias() ? op.getBias() : Tensor::zeros(x.dtype(), {}));
  Ints strides = join(Ints{1}, op.getStrides(), Ints{1}), shape(x.shape());
  if (x.dtype() == DType::F32 && elementCount(strides) > 1 && filter.size() > 0)
    return convolvePhases(x, filter, op.getBias(), Window::of(op), op.getGroups(), result.sizes());
  for (auto [size, stride] : llvm::zip(shape, strides))
    size = (size - 1) * stride + 1;
  Tensor apart = Tensor::zeros(x.dtype(), shape);
  apart.slice(Ints(x.rank()), x.shape(), strides).assign(x);
  return convolveOnce(apart, filter.reverse(range(1, x.rank() - 1)), op.getBias(),
                      overSpreadInput(Window::of(op), spatial(filter.shape())), op.getGroups(),
                      result.sizes());
}

double ConvTransposeOp::getMultiplications() {
  return elementsIn(Val(getInput()).shape().drop_back()) * elementsIn(Val(getFilter()).shape());
}

double ConvTransposeOp::getSteps(ArrayRef<Spec> operands, const Spec &result) {
  return filterSteps(Window::of(*this), operands, result, true);
}

Factors ConvTransposeOp::getFactors() { return filterFactors(*this, Factors::Kind::Whole); }

Replacement ConvTransposeOp::decompose() {
  Val x = getInput(), filter = getFilter();
  Window window = Window::of(*this);
  if (window.rank() == 1) {
    x = expandAxes(x, 1);
    return squeeze(
        convTranspose(x, expandAxes(filter, 1), withUnitHeight(window), getGroups(), getBias()), 1);
  }
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    x = spread(x, axis + 1, window.strides[axis] - 1);
  return conv(x, reverse(filter, range(1, x.rank() - 1)),
              overSpreadInput(window, spatial(filter.shape())), getGroups(), getBias());
}

} // namespace lathe
