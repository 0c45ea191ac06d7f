// Layers on images take one image, with its channels first.
#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Rulers.h"
#include "formats/ncnn/write/Term.h"
#include "ir/build/Bounds.h"
#include "passes/legalize/PoolNan.h"

#include <numeric>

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

void writeImageLayer(Val x, Val y, StringRef type, const Params &params, Writer &writer) {
  Ints layout = channelsFirst(y.rank());
  writer.place(y, writer.add(type, writer.blob(x, layout), params), layout);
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
  Val filter = op.getFilter();
  if (!filter.constant() && !(isa<ConvOp>(op) && filter.rank() == 4 && filter.isStatic()))
    return Verdict::decompose("its filter is not a constant");
  return forEachImage(op, isOffered);
}

/// Joins narrow groups, with zeros between their filters, until they fill the kernels' vectors.
/// Returns the number of groups that are left.
int64_t widenGroups(Tensor &filter, int64_t groups) {
  constexpr int64_t kLanes = 8, kWidest = 32;
  int64_t inputs = filter.shape().back(), outputs = filter.dim(0) / groups;
  int64_t joined = kLanes / std::gcd(std::gcd(inputs, outputs), kLanes);
  if (joined == 1 || inputs * outputs == 1 || groups % joined != 0 || inputs * joined > kWidest)
    return groups;
  Ints shape(filter.shape());
  shape.back() *= joined;
  Tensor wide = Tensor::zeros(filter.dtype(), shape);
  for (int64_t group : range(groups))
    wide.slice(0, group * outputs, outputs)
        .slice(filter.rank() - 1, group % joined * inputs, inputs)
        .assign(filter.slice(0, group * outputs, outputs));
  filter = wide;
  return groups / joined;
}

/// The parameters that do not depend on how the filter is given.
template <typename Op> Params filterParams(Op op, Window window) {
  Val filter = op.getFilter();
  Ints extent(extentOf(filter)), added;
  if (window.rank() == 1) {
    extent.insert(extent.begin(), 1);
    window = onOneRow(window);
  }
  for (int64_t &high : window.high) {
    added.push_back(std::max<int64_t>(-high, 0));
    high += added.back();
  }
  if (window.same)
    window.low = window.high = Ints(window.rank(), kAutomatic);
  Params params = windowParams(kConvolutionIds, extent, window);
  setSpatial(params, kDilationIds, window.dilations);
  if (isa<ConvTransposeOp>(op))
    setSpatial(params, kOutputPaddingIds, added);
  params[0] = filter.shape().front();
  if (op.getBias())
    params[5] = 1;
  return params;
}

std::string typeFor(StringRef stem, int64_t groups, Params &params) {
  if (groups > 1)
    params[7] = groups;
  return stem.str() + (groups > 1 ? "DepthWise" : "");
}

template <typename Op> void writeFiltered(Op op, StringRef stem, Params params, Writer &writer) {
  LayerOperands operands(op);
  Tensor filter = operands.weights;
  int64_t groups = op.getGroups();
  if (isa<ConvOp>(op) && !operands.isInt8() && !isTestedForNan(op.getResult()))
    groups = widenGroups(filter, groups);
  SmallVector<Weight> weights = {
      {filter.transpose(movingAxis(filter.rank(), filter.rank() - 1, 1)), true, operands.isInt8()}};
  params[6] = filter.size();
  if (operands.bias) {
    params[5] = 1;
    weights.push_back({operands.bias});
  }
  if (operands.zeroPoint != 0 && Window::of(op).isPadded())
    params[kPadValue] = operands.zeroPoint;
  operands.addScales(params, weights, groups > 1 ? groups : filter.dim(0));
  Val y = fuseActivation(op.getResult(), params);
  std::string type = withRank(typeFor(stem, groups, params), filter.rank() == 5 ? 3 : 2);
  writeConvolution(operands.input, y, channelsFirst(y.rank()), type, params, weights, writer);
}

/// ncnn convolves volumes with plain loops. So the frames are padded and laid below each other as
/// one image, which each plane of the filter convolves.
Val convolveFrames(ConvOp op) {
  Val x = op.getInput(), filter = op.getFilter(), sum;
  Window window = Window::of(op);
  Ints shape(Val(op.getResult()).shape());
  int64_t step = window.strides[1], reach = window.reach(1, filter.shape()[2]);
  int64_t rows = llvm::divideCeilSigned((shape[2] - 1) * step + reach, step);
  // Padding takes three axes, so each frame is one row meanwhile.
  int64_t width = x.shape()[3], below = rows * step - window.low[1] - x.shape()[2];
  x = pad(reshape(x, {1, x.size(1), -1, x.size(4)}), {0, window.low[0], window.low[1] * width, 0},
          {0, window.high[0], below * width, 0});
  Window flat{{step, window.strides[2]},
              {window.dilations[1], window.dilations[2]},
              {0, window.low[2]},
              {std::max<int64_t>(reach - step, 0), window.high[2]}};
  for (int64_t plane : range(filter.shape()[1])) {
    Val frames = sliceAxis(x, 1, plane * window.dilations[0], shape[1], window.strides[0]);
    Val part = conv(reshape(frames, {1, -1, width, x.size(3)}), pickAt(filter, 1, plane), flat,
                    op.getGroups(), sum ? Val() : Val(op.getBias()));
    sum = sum ? sum + part : part;
  }
  return sliceAxis(reshape(sum, Sizes(shape).with(2, rows)), 2, 0, shape[2]);
}

Verdict judgeConv(ConvOp op) {
  Val x = op.getInput(), filter = op.getFilter();
  Window window = Window::of(op);
  // A filter that meets the image in one place is a dense layer.
  if (x.isStatic() && op.getGroups() == 1 && !window.isPadded() &&
      extentOf(filter) == extentOf(x) && elementCount(extentOf(x)) == 1)
    return Verdict::replace(
        dense(x, reshape(filter, {filter.size(0), filter.size(-1)}), op.getBias()));
  Verdict verdict = judgeFiltered(op, hasOwnPadding(op));
  bool isVolume = verdict.kind == Verdict::Kind::Legal && x.rank() == 5 && x.isStatic();
  return isVolume && !window.same ? Verdict::replace(convolveFrames(op)) : verdict;
}

void writeConv(ConvOp op, Writer &writer) {
  constexpr int64_t kMostHintedPixels = 256;
  Val x = op.getInput(), filter = op.getFilter(), y = op.getResult();
  Params params = filterParams(op, Window::of(op));
  if (!filter.constant() && !isInt8Layer(op)) {
    Ints layout = channelsFirst(4);
    SmallVector<Blob> blobs = {writer.blob(x, layout), writer.blob(filter, join(Ints{0}, layout))};
    if (Val bias = op.getBias())
      blobs.push_back(writer.blob(bias, 0));
    params[kFilterIsBlob] = 1;
    y = fuseActivation(y, params);
    std::string type = typeFor("Convolution", op.getGroups(), params);
    return writer.place(y, writer.add(type, blobs, params), layout);
  }
  // On x86, this lets Winograd's method take tiles that a small image fills.
  if (extentOf(filter) == IntsRef{3, 3} && op.getGroups() == 1 && y.isStatic() &&
      elementCount(op.getStrides()) == 1 && elementCount(extentOf(y)) <= kMostHintedPixels)
    params[kShapeHint] = Ints{3, y.shape()[2], y.shape()[1], y.shape()[3]};
  writeFiltered(op, "Convolution", params, writer);
}

Verdict judgeConvTranspose(ConvTransposeOp op) {
  return judgeFiltered(op, llvm::all_of(op.getLow(), [](int64_t low) { return low >= 0; }));
}

void writeConvTranspose(ConvTransposeOp op, Writer &writer) {
  writeFiltered(op, "Deconvolution", filterParams(op, Window::of(op)), writer);
}

Verdict judgePool(PoolOp op) {
  Window window = Window::of(op);
  Val x = op.getInput();
  Combiner combiner = op.getCombiner();
  if (combiner == Combiner::Min && isFloat(x.dtype()))
    return Verdict::replace(-pool(Combiner::Max, -x, op.getExtent(), window));
  // With its own SAME padding, ncnn counts the padding in a mean.
  if (combiner == Combiner::Mean && window.same) {
    Sizes plane = x.sizes().with(0, 1).with(x.rank() - 1, 1);
    auto sums = [&](Val image) { return pool(Combiner::Sum, image, op.getExtent(), window); };
    return Verdict::replace(sums(x) / sums(broadcast(scalarOf(x.dtype(), 1), plane)));
  }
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
  // A maximum keeps or loses NaN by its place in the window.
  if (op.getCombiner() == Combiner::Max && mustKeepNan(op, writer.ranges))
    y = y.nanUnless(!plain(!x.isNumber()));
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

bool hasKnownResult(ResizeOp op) {
  Val y = op.getResult();
  return (factorOf(op, 1) && factorOf(op, 2)) || (y.dim(1).isStatic() && y.dim(2).isStatic());
}

/// An image of the result's size, from which Interp can take it. Null if there is none.
Val referenceFor(ResizeOp op) {
  Val y = op.getResult();
  for (Val x : sourcesOfSizes(op))
    if (x.rank() == 4 && x.dim(0) == 1 && x.dim(1) == y.dim(1) && x.dim(2) == y.dim(2))
      return x;
  return {};
}

Verdict judgeResize(ResizeOp op) {
  Val x = op.getInput(), y = op.getResult();
  bool isWhole = factorOf(op, 1) && factorOf(op, 2);
  Coordinates coordinates = op.getCoordinates();
  if (!hasKnownResult(op) && !(op.getInterpolation() == Interpolation::Linear &&
                               coordinates == Coordinates::HalfPixel && referenceFor(op)))
    return Verdict::decompose();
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
  if (!hasKnownResult(op)) {
    Ints layout = channelsFirst(y.rank());
    Blob blobs[] = {writer.blob(op.getInput(), layout), writer.blob(referenceFor(op), layout)};
    params[5] = 1;
    return writer.place(y, writer.add("Interp", blobs, params), layout);
  }
  for (int axis : {1, 2})
    if (y.dim(1).isStatic() && y.dim(2).isStatic())
      params[axis + 2] = y.shape()[axis];
    else
      params[axis] = static_cast<double>(*factorOf(op, axis));
  writeImageLayer(op.getInput(), y, "Interp", params, writer);
}

template <typename Op> Verdict judgeImage(Op op) {
  Val x = op.getInput();
  return forEachImage(op, x.rank() == 4 && x.dim(0).isStatic());
}

Verdict judgeLocalNorm(LocalNormOp op) {
  Val x = op.getInput();
  if (x.dim(0).isStatic() || !x.dim(-1).isStatic())
    return judgeImage(op);
  // The op's own decomposition merges the other axes, which no Reshape could part again.
  int64_t radius = std::min<int64_t>(op.getRadius(), x.shape().back() - 1);
  requireFewToUnroll(2 * radius, "neighbouring channels");
  Val squares = padAxis(square(x), -1, radius, radius), sum;
  for (int64_t start : range(2 * radius + 1)) {
    Val part = sliceAxis(squares, -1, start, x.size(-1));
    sum = sum ? sum + part : part;
  }
  return Verdict::replace(x * pow(sum * op.getAlpha() + op.getBias(), -op.getBeta()));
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

void writeConvolution(Val x, Val y, IntsRef layout, StringRef type, const Params &params,
                      ArrayRef<Weight> weights, Writer &writer) {
  Ints image = layout.size() == 2 ? Ints{layout[0], kUnit, layout[1]} : Ints(layout);
  Blob input = layout.size() == 2 ? writer.blob(x, layout, blobShape(x.shape(), image))
                                  : writer.blob(x, layout);
  Blob made = writer.add(type, input, params, weights);
  writer.place(y, writer.reshaped(made, blobShape(y.shape(), image), blobShape(y.shape(), layout)),
               layout);
}

Window onOneRow(Window window) {
  for (Ints *list : {&window.strides, &window.dilations})
    list->insert(list->begin(), 1);
  for (Ints *list : {&window.low, &window.high})
    list->insert(list->begin(), 0);
  return window;
}

bool hasOwnPadding(ConvOp op) { return canPad(Window::of(op), extentOf(op.getFilter())); }

void addImages(Routes &routes) {
  routes.add(judgeConv, writeConv);
  routes.add(judgeConvTranspose, writeConvTranspose);
  routes.add(judgePool, writePool);
  routes.add(judgeResize, writeResize);
  routes.add(judgeImage<DepthToSpaceOp>, writeShuffle<DepthToSpaceOp>);
  routes.add(judgeImage<SpaceToDepthOp>, writeShuffle<SpaceToDepthOp>);
  routes.add(judgeLocalNorm, writeLocalNorm);
}

} // namespace lathe::ncnn
