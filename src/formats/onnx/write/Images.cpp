// Ops on images, whose channels come first in ONNX.
#include "formats/onnx/write/Levels.h"
#include "formats/onnx/write/Routes.h"

namespace lathe::onnx::writer {
namespace {

Ints channelsFirst(Val x) { return movingAxis(x.rank(), -1, 1); }
IntsRef extentOf(Val filter) { return filter.shape().drop_front().drop_back(); }

/// A node whose first input is the image of `op`.
void emitOnImage(Writer &w, mlir::Operation *op, StringRef kind, ArrayRef<Id> others,
                 Settings settings) {
  Val x = op->getOperand(0);
  Ints order = channelsFirst(x);
  w.place(op->getResult(0), w.node(kind, join(Ids{w.get(x, order)}, others), settings), order);
}

SmallVector<Setting> settingsOf(const Window &window, IntsRef extent) {
  SmallVector<Setting> settings = {{"kernel_shape", Ints(extent)}, {"strides", window.strides}};
  settings.push_back(window.same ? Setting{"auto_pad", "SAME_UPPER"}
                                 : Setting{"pads", join(window.low, window.high)});
  if (window.dilations != Ints(window.rank(), 1))
    settings.push_back({"dilations", window.dilations});
  return settings;
}

/// The kernels cannot cut, and work out SAME padding only for dense windows that leave no gaps.
bool takesPadding(const Window &window, IntsRef extent) {
  return llvm::all_of(range(window.rank()), [&](int64_t axis) {
    return window.same ? window.dilations[axis] == 1 && extent[axis] >= window.strides[axis]
                       : window.low[axis] >= 0 && window.high[axis] >= 0;
  });
}

/// A convolution of an empty image gives its bias.
template <typename Op> Val ofNothing(Op op) {
  Val y = op.getResult();
  if (!llvm::is_contained(Val(op.getInput()).shape(), 0) || !y.isStatic())
    return {};
  return op.getBias() ? broadcast(op.getBias(), y.shape()) : zeros(y.dtype(), y.shape());
}

Verdict judgeConv(ConvOp op, Facts &) {
  Window window = Window::of(op);
  IntsRef extent = extentOf(op.getFilter());
  if (Val bias = ofNothing(op))
    return Verdict::replace(bias);
  if (takesPadding(window, extent))
    return window.rank() > 0 ? Verdict::legal() : Verdict::decompose();
  Window inside = {window.strides, window.dilations, Ints(window.rank()), Ints(window.rank())};
  return Verdict::replace(conv(padFor(op.getInput(), extent, window), op.getFilter(), inside,
                               op.getGroups(), op.getBias()));
}

void writeConv(Writer &w, ConvOp op) {
  Ids others = {weightsOf(w, op, channelsFirst(op.getFilter()))};
  if (op.getBias())
    others.push_back(biasOf(w, op));
  SmallVector<Setting> settings = settingsOf(Window::of(op), extentOf(op.getFilter()));
  settings.push_back({"group", op.getGroups()});
  emitOnImage(w, op, "Conv", others, settings);
}

/// The kernel adds zeros only at the end, and fewer than a stride.
Verdict judgeConvTranspose(ConvTransposeOp op, Facts &) {
  Window window = Window::of(op);
  if (Val bias = ofNothing(op))
    return Verdict::replace(bias);
  if (window.rank() == 0 || !Val(op.getFilter()).isStatic())
    return Verdict::decompose();
  Ints low(window.rank() + 2), high = low;
  for (int64_t axis : range(window.rank())) {
    if (window.low[axis] < 0)
      low[axis + 1] = -std::exchange(window.low[axis], 0);
    if (window.high[axis] <= -window.strides[axis])
      high[axis + 1] = -std::exchange(window.high[axis], 0);
  }
  if (window.low == Window::of(op).low && window.high == Window::of(op).high)
    return Verdict::legal();
  Val y = pad(convTranspose(op.getInput(), op.getFilter(), window, op.getGroups()), low, high);
  return Verdict::replace(op.getBias() ? y + op.getBias() : y);
}

/// The operator's filter is [input channels, output channels / groups, spatial...].
void writeConvTranspose(Writer &w, ConvTransposeOp op) {
  Val filter = op.getFilter();
  int64_t groups = op.getGroups(), last = filter.rank() - 1;
  IntsRef extent = extentOf(filter);
  Id weights = w.get(filter, movingAxis(filter.rank(), last, 0));
  if (groups > 1) {
    int64_t inputs = filter.shape()[last], outputs = filter.shape()[0] / groups;
    Id apart = w.node("Reshape", {weights, w.ints({inputs, groups, -1})});
    weights = w.node("Reshape", {w.node("Transpose", apart, {{"perm", Ints{1, 0, 2}}}),
                                 w.ints(join(Ints{groups * inputs, outputs}, extent))});
  }
  Window window = Window::of(op);
  Ints added;
  for (int64_t &cut : window.high) {
    added.push_back(std::max<int64_t>(-cut, 0));
    cut += added.back();
  }
  SmallVector<Setting> settings = settingsOf(window, extent);
  settings.append({{"group", groups}, {"output_padding", added}});
  emitOnImage(w, op, "ConvTranspose", op.getBias() ? Ids{weights, w[op.getBias()]} : Ids{weights},
              settings);
}

Verdict judgePool(PoolOp op, Facts &) {
  Val x = op.getInput();
  Window window = Window::of(op);
  IntsRef extent = op.getExtent();
  Combiner combiner = op.getCombiner();
  if (combiner == Combiner::Min)
    return Verdict::replace(-pool(Combiner::Max, -x, extent, window));
  bool fits =
      window.rank() >= 1 && window.rank() <= 3 && takesPadding(window, extent) &&
      !llvm::is_contained(x.shape(), 0) && llvm::all_of(range(window.rank()), [&](int64_t axis) {
        return std::max(window.low[axis], window.high[axis]) < extent[axis] &&
               (window.dilations[axis] == 1 || (combiner == Combiner::Max && !window.isPadded()));
      });
  return fits && (combiner == Combiner::Max || combiner == Combiner::Mean) ? Verdict::legal()
                                                                           : Verdict::decompose();
}

/// The kernels round their size towards zero, so an image that is a little smaller than the window
/// gives one row in place of none. A convolution has no result for none either.
void writePool(Writer &w, PoolOp op) {
  Val x = op.getInput();
  Window window = Window::of(op);
  Ints order = channelsFirst(x), axes, spare;
  Id y = w.node(op.getCombiner() == Combiner::Max ? "MaxPool" : "AveragePool", w.get(x, order),
                settingsOf(window, op.getExtent()));
  // MaxPool keeps or loses NaN by its place in the window.
  if (op.getCombiner() == Combiner::Max && Ranges().pastLayers(x).mayBeNan) {
    Id marks = w.node("MaxPool", w.cast(w.node("IsNaN", w.get(x, order)), F32),
                      settingsOf(window, op.getExtent()));
    y = w.node("Where", {w.node("Greater", {marks, w.scalar(F32, 0)}), w.scalar(F32, NAN), y});
  }
  for (auto [axis, extent] : llvm::enumerate(op.getExtent()))
    if (int64_t least = window.reach(axis, extent) - window.low[axis] - window.high[axis];
        !x.dim(axis + 1).isStatic() && !window.same && window.strides[axis] > 1 && least > 1) {
      axes.push_back(axis + 1);
      spare.push_back(least - 1);
    }
  if (!axes.empty() && llvm::none_of(readersOf(op.getResult()), llvm::IsaPred<ConvOp>)) {
    // The places of the window at a stride of 1 are at least as many as the rows.
    Id ends = w.node("Max", {w.node("Sub", {w.sizes(x, axes), w.ints(spare)}), w.ints(0)});
    y = w.node("Slice",
               {y, w.ints(Ints(axes.size())), ends, w.ints(pick(inversePermutation(order), axes))});
  }
  w.place(op.getResult(), y, order);
}

/// By how much each axis grows, if those are whole numbers.
std::optional<Ints> factorsOf(ResizeOp op) {
  constexpr int64_t kLargestFactor = 64;
  Val x = op.getInput(), y = op.getResult();
  Ints factors, candidates = range(1, kLargestFactor + 1);
  for (int64_t axis : {1, 2}) {
    auto *found =
        llvm::find_if(candidates, [&](int64_t k) { return x.dim(axis) * k == y.dim(axis); });
    if (found == candidates.end())
      return std::nullopt;
    factors.push_back(*found);
  }
  return factors;
}

/// The kernel rounds coordinates otherwise, so it finds the same nearest pixels only where each is
/// plainly repeated.
Verdict judgeResize(ResizeOp op, Facts &) {
  if (op.getInterpolation() == Interpolation::Linear)
    return Verdict::legal();
  std::optional<Ints> factors = factorsOf(op);
  auto repeats = [&](int64_t factor) {
    return op.getCoordinates() == Coordinates::HalfPixel ||
           (op.getCoordinates() == Coordinates::Asymmetric && llvm::isPowerOf2_64(factor));
  };
  return factors && llvm::all_of(*factors, repeats) ? Verdict::legal() : Verdict::decompose();
}

void writeResize(Writer &w, ResizeOp op) {
  constexpr StringRef kCoordinates[] = {"asymmetric", "half_pixel", "align_corners"};
  Val x = op.getInput(), y = op.getResult();
  Ids others = {kAbsent, kAbsent};
  if (std::optional<Ints> factors = factorsOf(op))
    others.back() = w.constant(Tensor::of<int64_t>(join(Ints{1, 1}, *factors)).cast(F32));
  else
    others.push_back(y.isStatic() ? w.sizes(y, channelsFirst(y))
                                  : w.node("Concat", {w.sizes(x, {0, 3}), w.longs(op.getSize())},
                                           {{"axis", 0}}));
  bool isLinear = op.getInterpolation() == Interpolation::Linear;
  emitOnImage(w, op, "Resize", others,
              {{"mode", isLinear ? "linear" : "nearest"},
               {"nearest_mode", "floor"},
               {"coordinate_transformation_mode",
                kCoordinates[isLinear ? static_cast<int>(op.getCoordinates()) : 0]}});
}

void writeDepthToSpace(Writer &w, DepthToSpaceOp op) {
  emitOnImage(w, op, "DepthToSpace", {}, {{"blocksize", op.getBlock()}});
}

void writeSpaceToDepth(Writer &w, SpaceToDepthOp op) {
  emitOnImage(w, op, "SpaceToDepth", {}, {{"blocksize", op.getBlock()}});
}

Verdict judgeLocalNorm(LocalNormOp op, Facts &) {
  return op.getAlpha() > 0 && op.getBeta() > 0 ? Verdict::legal() : Verdict::decompose();
}

/// The operator scales the mean of the squares.
void writeLocalNorm(Writer &w, LocalNormOp op) {
  int64_t size = 2 * op.getRadius() + 1;
  emitOnImage(w, op, "LRN", {},
              {{"size", size},
               {"alpha", static_cast<float>(op.getAlpha() * static_cast<double>(size))},
               {"beta", static_cast<float>(op.getBeta())},
               {"bias", static_cast<float>(op.getBias())}});
}

} // namespace

void addImages(Routes &routes) {
  routes.add(writeConv, kSingle, judgeConv);
  routes.add(writeConvTranspose, kSingle, judgeConvTranspose);
  routes.add(writePool, kSingle, judgePool);
  routes.add(writeResize, kSingle, judgeResize);
  routes.add(writeDepthToSpace, kReals);
  routes.add(writeSpaceToDepth, kReals);
  routes.add(writeLocalNorm, kSingle, judgeLocalNorm);
}

} // namespace lathe::onnx::writer
