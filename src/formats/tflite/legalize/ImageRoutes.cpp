// LiteRT's windows slide over two axes, or three for a convolution, with SAME or VALID padding.
#include "formats/tflite/legalize/Routes.h"
#include "passes/legalize/Decisions.h"

namespace lathe::tflite::writer {
namespace {

using schema::Padding;

Ints extentOf(Val filter) { return Ints(filter.shape().drop_front().drop_back()); }

/// Convolution kernels hold strides and dilations in 16 bits.
bool stepsFit(const Window &window) {
  return llvm::all_of(join(window.strides, window.dilations), llvm::isInt<16>);
}

std::optional<Padding> slidingPadding(Val x, IntsRef extent, const Window &window) {
  if (!window.same && !window.isPadded())
    return Padding::VALID;
  // All kernels hold the padding of one side in 16 bits.
  for (int64_t axis : range(window.rank()))
    if (!llvm::isInt<16>(window.reach(axis, extent[axis]) / 2))
      return std::nullopt;
  Dims dims = x.dims();
  if (window.same || window.padsAsSame(ArrayRef(dims).drop_front().drop_back(), extent))
    return Padding::SAME;
  return std::nullopt;
}

/// Up to LiteRT 2.1, XNNPACK's SAME padding goes negative on an axis where a filter is shorter than
/// its stride, and the results are garbage. It pads nothing for a filter of one tap.
std::optional<Padding> convPadding(Val x, IntsRef extent, const Window &window) {
  std::optional<Padding> padding = slidingPadding(x, extent, window);
  bool skips = llvm::any_of(range(window.rank()), [&](int64_t axis) {
    return window.reach(axis, extent[axis]) < window.strides[axis];
  });
  return padding == Padding::SAME && skips && elementCount(extent) > 1 ? std::nullopt : padding;
}

/// The kernel cuts what the forward convolution would have padded its result with.
std::optional<Padding> transposedPadding(IntsRef extent, const Window &window) {
  bool isValid = true, isSame = true;
  for (auto [size, stride, low, high] :
       llvm::zip(extent, window.strides, window.low, window.high)) {
    int64_t cut = low + high;
    isValid &= low == 0 && high <= 0 && high > -stride;
    isSame &= cut >= 0 && llvm::isInt<16>(high) && low == cut / 2 && size - cut >= 1 &&
              size - cut <= stride;
  }
  return isValid  ? std::optional(Padding::VALID)
         : isSame ? std::optional(Padding::SAME)
                  : std::nullopt;
}

/// A window over one axis as one over an image of height 1.
Window overRow(const Window &window) {
  return {{1, window.strides[0]},
          {1, window.dilations[0]},
          {0, window.low[0]},
          {0, window.high[0]},
          window.same};
}

Window unpadded(const Window &window) {
  return {window.strides, window.dilations, Ints(window.rank()), Ints(window.rank())};
}

Route routeConv(ConvOp op) {
  Val x = op.getInput(), filter = op.getFilter(), bias = op.getBias();
  Window window = Window::of(op);
  int64_t groups = op.getGroups();
  if (!filter.isStatic() || window.rank() == 0 || window.rank() > (groups == 1 ? 3 : 2) ||
      !stepsFit(window))
    return Verdict::decompose();
  // Up to LiteRT 2.1, a dilated CONV_3D gets its first results wrong.
  if (window.rank() == 3 && window.dilations != Ints(3, 1))
    return Verdict::decompose();
  if (window.rank() == 1)
    return Verdict::replace(
        squeeze(conv(expandAxes(x, 1), expandAxes(filter, 1), overRow(window), groups, bias), 1));
  // The kernel needs a bias, and so many zeros are better made as the model runs.
  constexpr int64_t kMostStoredZeros = 1 << 20;
  if (int64_t channels = filter.shape().front(); !bias && channels > kMostStoredZeros)
    return Verdict::replace(conv(x, filter, window, groups, zeros(DType::F32, {channels})));
  if (paddingOf(op))
    return std::nullopt;
  return Verdict::replace(
      conv(padFor(x, extentOf(filter), window), filter, unpadded(window), groups, bias));
}

Route routeConvTranspose(ConvTransposeOp op) {
  Val x = op.getInput(), filter = op.getFilter(), bias = op.getBias();
  Window window = Window::of(op);
  if (!filter.isStatic() || window.rank() == 0 || window.rank() > 2 || op.getGroups() != 1 ||
      !stepsFit(window))
    return Verdict::decompose();
  if (window.rank() == 1)
    return Verdict::replace(squeeze(
        convTranspose(expandAxes(x, 1), expandAxes(filter, 1), overRow(window), 1, bias), 1));
  if (window.dilations != Ints{1, 1}) {
    filter = spread(spread(filter, 1, window.dilations[0] - 1), 2, window.dilations[1] - 1);
    window.dilations = {1, 1};
    return Verdict::replace(convTranspose(x, filter, window, 1, bias));
  }
  return paddingOf(op) ? std::nullopt : replaceWith(cutFromWhole(op));
}

Route routePool(PoolOp op) {
  Val x = op.getInput();
  Window window = Window::of(op);
  IntsRef extent = op.getExtent();
  Combiner combiner = op.getCombiner();
  if (window.rank() == 0 || window.rank() > 2 || window.dilations != Ints(window.rank(), 1) ||
      combiner == Combiner::Prod)
    return Verdict::decompose();
  // XNNPACK multiplies a window's sum by the reciprocal of its count.
  if ((combiner == Combiner::Mean || combiner == Combiner::Sum) && x.dim(-1).isStatic() &&
      reachesDecision(op.getResult())) {
    auto sums = [&](Val image) {
      Sizes filter = {image.size(-1)};
      filter.append(extent.begin(), extent.end());
      filter.push_back(1);
      return conv(image, broadcast(scalarOf(DType::F32, 1), filter), window, image.shape().back());
    };
    Val ones = broadcast(scalarOf(DType::F32, 1), x.sizes().with(0, 1).with(-1, 1));
    return Verdict::replace(combiner == Combiner::Sum ? sums(x) : sums(x) / sums(ones));
  }
  if (window.rank() == 1)
    return Verdict::replace(
        squeeze(pool(combiner, expandAxes(x, 1), {1, extent[0]}, overRow(window)), 1));
  if (combiner == Combiner::Min)
    return Verdict::replace(-pool(Combiner::Max, -x, extent, window));
  if (combiner == Combiner::Sum)
    return Verdict::replace(
        pool(Combiner::Mean, padFor(x, extent, window), extent, unpadded(window)) *
        elementCount(extent));
  if (paddingOf(op))
    return std::nullopt;

  if (combiner == Combiner::Mean)
    return Verdict::decompose();
  // XNNPACK pads with zeros only. They do after a ReLU, if each window meets the image.
  auto activation = x.getDefiningOp<ClampOp>();
  bool zerosDo = activation && activation.getMin() >= 0 && llvm::all_of(range(2), [&](int64_t i) {
                   return std::max(window.low[i], window.high[i]) < extent[i];
                 });
  Val padded = padFor(x, extent, window, zerosDo ? 0.0 : -kInfinity);
  return Verdict::replace(pool(combiner, padded, extent, unpadded(window)));
}

template <typename Op> Route routeBlocks(Op op) {
  int64_t rank = Val(op.getInput()).rank();
  if ((rank == 3 || rank == 4) && op.getBlock().size() == rank - 2)
    return std::nullopt;
  return Verdict::decompose();
}

} // namespace

/// For SAME it takes the padding of a forward convolution over the input, not over the result.
bool isCutRightlyOnGpu(ConvTransposeOp op) {
  Window window = Window::of(op);
  Ints extent = extentOf(op.getFilter());
  return !window.isPadded() || llvm::all_of(range(2), [&](int64_t axis) {
    int64_t size = Val(op.getInput()).shape()[axis + 1], stride = window.strides[axis];
    int64_t cut = std::max<int64_t>(extent[axis] - 1 - (size - 1) % stride, 0);
    return window.low[axis] + window.high[axis] == extent[axis] - stride &&
           window.low[axis] == cut / 2 && paddingOf(op) == Padding::SAME;
  });
}

Val cutFromWhole(ConvTransposeOp op) {
  Val x = op.getInput(), filter = op.getFilter(), bias = op.getBias();
  Window window = Window::of(op);
  bool onlyCuts = llvm::all_of(join(window.low, window.high), [](int64_t cut) { return cut >= 0; });
  Val full = convTranspose(x, filter, unpadded(window), 1, onlyCuts ? bias : Val());
  Val y =
      pad(full, {0, -window.low[0], -window.low[1], 0}, {0, -window.high[0], -window.high[1], 0});
  return bias && !onlyCuts ? y + bias : y;
}

std::optional<Padding> paddingOf(mlir::Operation *op) {
  if (auto pooling = dyn_cast<PoolOp>(op))
    return slidingPadding(pooling.getInput(), pooling.getExtent(), Window::of(pooling));
  Ints extent = extentOf(op->getOperand(1));
  if (auto forward = dyn_cast<ConvOp>(op))
    return convPadding(forward.getInput(), extent, Window::of(forward));
  return transposedPadding(extent, Window::of(llvm::cast<ConvTransposeOp>(op)));
}

Route routeImage(mlir::Operation *op) {
  if (auto blocks = dyn_cast<SpaceToBatchOp>(op))
    return routeBlocks(blocks);
  if (auto blocks = dyn_cast<BatchToSpaceOp>(op))
    return routeBlocks(blocks);
  if (dataTypeOf(op) != DType::F32)
    return std::nullopt;
  return llvm::TypeSwitch<mlir::Operation *, Route>(op)
      .Case([](ConvOp op) { return routeConv(op); })
      .Case([](ConvTransposeOp op) { return routeConvTranspose(op); })
      .Case([](PoolOp op) { return routePool(op); })
      .Default(std::nullopt);
}

} // namespace lathe::tflite::writer
