// Layers on images take one image, with its channels first.
#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Term.h"

namespace lathe::ncnn {
namespace {

/// Legal if `isOffered`, once a batch of several has been taken apart.
Verdict forEachImage(mlir::Operation *op, bool isOffered, StringRef reason = "") {
  constexpr int64_t kLargestBatch = 256;
  Vals operands(op->getOperands()), results;
  Val x = operands.front();
  if (!isOffered || !isFloat(x.dtype()) || x.rank() < 3 || x.rank() > kBlobRank + 1)
    return Verdict::decompose(reason.str());
  int64_t batch = x.shape().front();
  if (batch == 1)
    return Verdict::legal();
  LATHE_REQUIRE(batch != kUnknown && batch <= kLargestBatch,
                "ncnn takes one image at a time; make the batch small with --input");
  for (int64_t index : range(batch)) {
    operands.front() = sliceAxis(x, 0, index, 1);
    results.push_back(reemit(op, operands).front());
  }
  return Verdict::replace(concat(results, 0));
}

void writeImageLayer(Val x, Val y, StringRef type, const Params &params, Writer &writer,
                     ArrayRef<Weight> weights = {}) {
  Ints layout = channelsFirst(y.rank());
  writer.place(y, writer.add(type, writer.blob(x, layout), params, weights), layout);
}

std::string withRank(StringRef type, int64_t rank) {
  return rank == 2 ? type.str() : format("{0}{1}D", type, rank);
}

void setSpatial(Params &params, const SpatialIds &ids, IntsRef values) {
  for (auto [id, value] : llvm::zip(ids, llvm::reverse(values)))
    params[id] = value;
}

Params windowParams(const WindowIds &ids, IntsRef extent, const Window &window) {
  Params params;
  setSpatial(params, ids.extent, extent);
  setSpatial(params, ids.stride, window.strides);
  setSpatial(params, ids.low, window.low);
  setSpatial(params, ids.high, window.high);
  return params;
}

/// ncnn's SAME goes wrong where it is negative on one axis and positive on another.
bool canPad(const Window &window, IntsRef extent) {
  auto covers = [&](int64_t axis) {
    return window.reach(axis, extent[axis]) >= window.strides[axis];
  };
  if (window.same)
    return llvm::all_of(range(window.rank()), covers) || *llvm::max_element(extent) == 1;
  return !window.low.empty() && *llvm::min_element(join(window.low, window.high)) >= 0;
}

IntsRef extentOf(Val filter) { return filter.shape().drop_front().drop_back(); }

/// A bias that is no constant is added afterwards.
template <typename Op> Verdict judgeFiltered(Op op, bool isOffered) {
  if (Val bias = op.getBias(); bias && !bias.constant())
    return Verdict::replace(reemit(op, {op.getInput(), op.getFilter()}).front() + bias);
  if (!Val(op.getFilter()).constant())
    return Verdict::decompose("its filter is not a constant");
  return forEachImage(op, isOffered);
}

template <typename Op> void writeFiltered(Op op, StringRef stem, Params params, Writer &writer) {
  LayerOperands operands(op);
  const Tensor &filter = operands.weights;
  SmallVector<Weight> weights = {
      {filter.transpose(movingAxis(filter.rank(), filter.rank() - 1, 1)), true, operands.isInt8()}};
  params.insert({{0, filter.dim(0)}, {6, filter.size()}});
  setSpatial(params, kDilationIds, op.getDilations());
  if (Val bias = op.getBias()) {
    params[5] = 1;
    weights.push_back({bias.constant()});
  }
  if (op.getGroups() > 1)
    params[7] = op.getGroups();
  operands.addScales(params, weights, op.getGroups() > 1 ? op.getGroups() : filter.dim(0));
  Val y = fuseActivation(op.getResult(), params);
  std::string type =
      withRank(stem.str() + (op.getGroups() > 1 ? "DepthWise" : ""), filter.rank() - 2);
  writeImageLayer(operands.input, y, type, params, writer, weights);
}

Verdict judgeConv(ConvOp op) {
  Val x = op.getInput(), filter = op.getFilter();
  Window window = Window::of(op);
  // A filter that meets the image in one place is a dense layer.
  if (x.isStatic() && op.getGroups() == 1 && !window.isPadded() &&
      extentOf(filter) == extentOf(x) && elementCount(extentOf(x)) == 1)
    return Verdict::replace(
        dense(x, reshape(filter, {filter.size(0), filter.size(-1)}), op.getBias()));
  return judgeFiltered(op, hasOwnPadding(op));
}

void writeConv(ConvOp op, Writer &writer) {
  Window window = Window::of(op);
  if (window.same)
    window.low = window.high = Ints(window.rank(), kAutomatic);
  writeFiltered(op, "Convolution", windowParams(kConvolutionIds, extentOf(op.getFilter()), window),
                writer);
}

Verdict judgeConvTranspose(ConvTransposeOp op) {
  return judgeFiltered(op, llvm::all_of(op.getLow(), [](int64_t low) { return low >= 0; }));
}

void writeConvTranspose(ConvTransposeOp op, Writer &writer) {
  Window window = Window::of(op);
  Ints added;
  for (int64_t &high : window.high) {
    added.push_back(std::max<int64_t>(-high, 0));
    high += added.back();
  }
  Params params = windowParams(kConvolutionIds, extentOf(op.getFilter()), window);
  setSpatial(params, kOutputPaddingIds, added);
  writeFiltered(op, "Deconvolution", params, writer);
}

Verdict judgePool(PoolOp op) {
  Window window = Window::of(op);
  Val x = op.getInput();
  Combiner combiner = op.getCombiner();
  if (combiner == Combiner::Min && isFloat(x.dtype()))
    return Verdict::replace(-pool(Combiner::Max, -x, op.getExtent(), window));
  // With its own SAME padding, ncnn counts the padding in a mean.
  LATHE_REQUIRE(combiner != Combiner::Mean || !window.same, "{0}", kFixShapes);
  return forEachImage(op, combiner != Combiner::Prod && canPad(window, op.getExtent()) &&
                              window.dilations == Ints(window.rank(), 1));
}

void writePool(PoolOp op, Writer &writer) {
  constexpr int kExplicit = 1, kSame = 2;
  Window window = Window::of(op);
  bool isSum = op.getCombiner() == Combiner::Sum;
  Params params = windowParams(kPoolingIds, op.getExtent(), window);
  params.insert(
      {{0, op.getCombiner() != Combiner::Max}, {5, window.same ? kSame : kExplicit}, {6, isSum}});
  Ints layout = channelsFirst(window.rank() + 2);
  auto plain = [&](Term x) { return x.layer(withRank("Pooling", window.rank()), params); };
  bool isPadded = window.same || llvm::any_of(join(window.low, window.high), std::identity());
  bool meetsPadding = op.getCombiner() == Combiner::Max && isPadded &&
                      writer.ranges.pastLayers(op.getInput()).low == -kInfinity;
  Term x{&writer, writer.blob(op.getInput(), layout)};
  Term y = meetsPadding ? x.extremeOfInfinities(plain) : plain(x);
  if (isSum)
    y = y * static_cast<double>(elementCount(op.getExtent()));
  writer.place(op.getResult(), y.blob, layout);
}

/// The whole number by which a resize multiplies an axis.
std::optional<int64_t> factorOf(ResizeOp op, int64_t axis) {
  constexpr int64_t kLargest = 32;
  for (int64_t factor = 1; factor <= kLargest; ++factor)
    if (Val(op.getResult()).dim(axis) == Val(op.getInput()).dim(axis) * factor)
      return factor;
  return std::nullopt;
}

Verdict judgeResize(ResizeOp op) {
  Val x = op.getInput(), y = op.getResult();
  bool isWhole = factorOf(op, 1) && factorOf(op, 2);
  LATHE_REQUIRE(isWhole || (y.dim(1).isStatic() && y.dim(2).isStatic()), "{0}", kFixShapes);
  Coordinates coordinates = op.getCoordinates();
  if (op.getInterpolation() == Interpolation::Nearest)
    return forEachImage(op, coordinates == Coordinates::Asymmetric ||
                                (coordinates == Coordinates::HalfPixel && isWhole));
  // ncnn's bilinear reads two pixels along each axis.
  bool hasPairs = !llvm::is_contained(join(extentOf(x), extentOf(y)), 1);
  return forEachImage(op, coordinates != Coordinates::Asymmetric && hasPairs);
}

void writeResize(ResizeOp op, Writer &writer) {
  Val y = op.getResult();
  Params params = {{0, op.getInterpolation() == Interpolation::Nearest ? 1 : 2},
                   {6, op.getCoordinates() == Coordinates::AlignCorners}};
  for (int axis : {1, 2})
    if (y.dim(1).isStatic() && y.dim(2).isStatic())
      params[axis + 2] = y.shape()[axis];
    else
      params[axis] = static_cast<double>(*factorOf(op, axis));
  writeImageLayer(op.getInput(), y, "Interp", params, writer);
}

template <typename Op> Verdict judgeImage(Op op) {
  return forEachImage(op, Val(op.getInput()).rank() == 4);
}

template <typename Op> void writeShuffle(Op op, Writer &writer) {
  StringRef type = std::is_same_v<Op, DepthToSpaceOp> ? "PixelShuffle" : "Reorg";
  writeImageLayer(op.getInput(), op.getResult(), type, {{0, op.getBlock()}, {1, 1}}, writer);
}

void writeLocalNorm(LocalNormOp op, Writer &writer) {
  int64_t size = 2 * op.getRadius() + 1;
  double alpha = op.getAlpha() * static_cast<double>(size);
  writeImageLayer(op.getInput(), op.getResult(), "LRN",
                  {{1, size}, {2, alpha}, {3, op.getBeta()}, {4, op.getBias()}}, writer);
}

} // namespace

bool hasOwnPadding(ConvOp op) { return canPad(Window::of(op), extentOf(op.getFilter())); }

void addImages(Routes &routes) {
  routes.add(judgeConv, writeConv);
  routes.add(judgeConvTranspose, writeConvTranspose);
  routes.add(judgePool, writePool);
  routes.add(judgeResize, writeResize);
  routes.add(judgeImage<DepthToSpaceOp>, writeShuffle<DepthToSpaceOp>);
  routes.add(judgeImage<SpaceToDepthOp>, writeShuffle<SpaceToDepthOp>);
  routes.add(judgeImage<LocalNormOp>, writeLocalNorm);
}

} // namespace lathe::ncnn
