#include "formats/ncnn/write/Gather.h"

#include "formats/ncnn/write/Int8Layers.h"
#include "formats/ncnn/write/Rulers.h"
#include "formats/ncnn/write/Term.h"
#include "formulas/Scatters.h"
#include "ir/analysis/Work.h"

namespace lathe::ncnn {
namespace {

/// A slice for each run of consecutive indices, or nothing if there are too many.
Val gatherAsSlices(Val x, int64_t axis, const Tensor &indices) {
  // Past the first, GridSample is faster, but it needs the length of the axis.
  const size_t most = x.dim(axis).isStatic() ? 16 : 64;
  SmallVector<std::pair<int64_t, int64_t>> runs;
  for (int64_t index : indices.toVector<int64_t>()) {
    LATHE_REQUIRE(llvm::isUInt<31>(index), "the index {0} is out of range", index);
    if (!runs.empty() && runs.back().first + runs.back().second == index)
      ++runs.back().second;
    else
      runs.emplace_back(index, 1);
  }
  if (runs.size() > most)
    return {};
  Vals parts;
  for (auto [start, count] : runs)
    parts.push_back(sliceAxis(x, axis, start, count));
  Sizes sizes = x.sizes();
  return reshape(concat(parts, axis),
                 join(sizes.sub(0, axis), Sizes(indices.shape()), sizes.sub(axis + 1)));
}

/// A long axis is folded into rows.
Val gatherAsSamples(Val x, int64_t axis, Val indices) {
  constexpr int64_t kFoldedWidth = 1 << 12;
  int64_t length = x.shape()[axis], width = length > kLongestAxis ? kFoldedWidth : length;
  int64_t height = llvm::divideCeilSigned(length, width);
  LATHE_REQUIRE(canSample({height, width}), "ncnn gathers from at most 2^24 places");
  Sizes sizes = x.sizes(), rest = join(sizes.sub(0, axis), sizes.sub(axis + 1));
  Val table = padAxis(moveAxis(x, axis, 0), 0, 0, height * width - length);
  Val ids = reshape(cast(indices, DType::I32), {1, -1});
  Val rows = height == 1 ? ids * 0 : cast(cast(ids, DType::F32) * (1.0 / kFoldedWidth), DType::I32);
  Val picked = sample(reshape(table, {height, width, rest.product()}),
                      {rows, height == 1 ? ids : ids + rows * -width});
  picked = moveAxis(reshape(picked, join(Sizes{ids.size(1)}, rest)), 0, axis);
  return reshape(picked, join(sizes.sub(0, axis), indices.sizes(), sizes.sub(axis + 1)));
}

/// No Reshape parts several unknown sizes again, so each of those axes has a coordinate of its own.
Val gatherWithUnknownSizes(Val x, int64_t axis, Val indices) {
  Ints axes = {axis}, rest;
  for (int64_t other : otherAxes(axis, x.rank()))
    (x.dim(other).isStatic() ? rest : axes).push_back(other);
  Sizes sizes = x.sizes(), grid = {indices.sizes().product()};
  // For the same reason only one axis can then hold the channels.
  bool hasSeveral = axes.size() > 1;
  while (hasSeveral && solidAxes(x, rest).size() > 1) {
    axes.push_back(solidAxes(x, rest).front());
    llvm::erase(rest, axes.back());
  }
  LATHE_REQUIRE(axes.size() <= kMostCoordinates, "{0}", kFixShapes);
  for (int64_t other : llvm::drop_begin(axes))
    grid.push_back(sizes[other]);
  Sizes others(pick(sizes, rest)), picked = join(grid, others);
  if (!hasSeveral)
    grid.push_back(1);
  Vals coordinates;
  for (auto [position, size] : llvm::enumerate(grid)) {
    Val line = position == 0 ? reshape(cast(indices, DType::I32), {size}) : iota(size);
    coordinates.push_back(broadcast(along(line, position, std::ssize(grid)), grid));
  }
  Ints perm = join(axes, rest);
  Val table = reshape(transpose(x, perm), join(grid.with(0, sizes[axis]), Sizes{others.product()}));
  Val y = transpose(reshape(sample(table, coordinates), picked), inversePermutation(perm));
  return reshape(y, join(sizes.sub(0, axis), indices.sizes(), sizes.sub(axis + 1)));
}

Verdict judgeGather(GatherOp op) {
  Val x = op.getInput(), indices = op.getIndices();
  int64_t axis = op.getAxis();
  if (op.getBatchAxes() > 0)
    return Verdict::decompose();
  LATHE_REQUIRE(x.shape()[axis] != 0, "{0}", kNoEmptyBlobs);
  if (x.constant() && isEmbedding(op))
    return Verdict::legal();
  if (Val parts = indices.constant() ? gatherAsSlices(x, axis, indices.constant()) : Val())
    return Verdict::replace(parts);
  bool isPlain = x.dim(axis).isStatic() && llvm::count(Val(op.getResult()).shape(), kUnknown) <= 1;
  return Verdict::replace((isPlain ? gatherAsSamples : gatherWithUnknownSizes)(x, axis, indices));
}

/// `places` has a channel for each axis of the table's images, from the innermost out, and `sizes`
/// has their lengths.
Term addSample(Term table, Term places, Term sizes) {
  constexpr int kNearest = 2, kBorder = 2;
  Term grid = (places * 2.0 + 1.0).apply(BinaryCode::Div, sizes) - 1.0;
  return {table.writer, table.writer->add("GridSample", {table.blob, grid.blob},
                                          {{0, kNearest}, {1, kBorder}, {3, 1}})};
}

Term addConstant(const Tensor &values, Writer &writer, Params params = {}) {
  params.merge(shapeParams(values.shape(), 0));
  return {&writer, writer.add("MemoryData", {}, params, Weight{values})};
}

Term addSizes(IntsRef sizes, Writer &writer) {
  return addConstant(
      Tensor::of<int64_t>(sizes, join(Ints{std::ssize(sizes)}, Ints(sizes.size(), 1))), writer);
}

/// Embed reads the bits of integers. No layer computes those, but they can be picked from a list.
Blob integersOf(Val ids, int64_t rows, Writer &writer) {
  if (Val input = integerInput(ids))
    return writer.integers.lookup(input);
  int64_t count = ids.isStatic() ? elementCount(ids.shape()) : kUnknown;
  Term columns{&writer, writer.blob(ids, solidAxes(ids), {1, 1, count})};
  Term places{&writer, writer.add("Concat", {columns.blob, (columns * 0.0).blob})};
  Tensor bits = Tensor::of<int64_t>(range(rows)).cast(DType::I32);
  Term list = addConstant(bits.reinterpret(DType::F32, {1, 1, rows}), writer, {{kIsInteger, 1}});
  return writer.reshaped(addSample(list, places, addSizes({rows, 1}, writer)).blob, {1, 1, count},
                         count);
}

void writeGather(GatherOp op, Writer &writer) {
  LayerOperands operands(op);
  const Tensor &table = operands.weights;
  Val y = op.getResult(), ids = op.getIndices();
  int64_t width = table.size() / table.dim(0);
  Params params = {{0, width}, {1, table.dim(0)}, {3, table.size()}};
  SmallVector<Weight> weights = {{table, true, operands.isInt8()}};
  if (operands.isInt8()) {
    params[kInt8Matrix] = 2;
    weights.push_back({Tensor::of<float>(1 / operands.weightSteps.front())});
  }
  Blob rows = writer.add("Embed", integersOf(ids, table.dim(0), writer), params, weights);
  Ints layout = solidAxes(y),
       shape = {ids.isStatic() ? elementCount(ids.shape()) : kUnknown, width};
  writer.place(y, writer.reshaped(rows, shape, blobShape(y.shape(), layout)), layout);
}

Verdict judgeGatherNd(GatherNdOp op) {
  Val x = op.getInput(), indices = op.getIndices();
  int64_t depth = indices.shape().back();
  return legalIf(depth > 1 && depth <= kMostCoordinates && x.rank() == depth + 1 &&
                 indices.rank() == depth + 1 && canSample(x.shape().drop_back()));
}

Verdict judgeScatter(ScatterOp op) {
  return Verdict::replace(scatterByGathering(op.getCombiner(), op.getInput(), op.getIndices(),
                                             op.getUpdates(), op.getDistinct(), kMostPairs));
}

/// The lengths of the axes of a table's images, counted as it runs.
Term measure(Term table, int64_t depth) {
  Term ones = table.exceeds(0) * 0.0 + 1.0;
  SmallVector<Blob> lengths;
  for (int64_t position = depth; position > 0; --position)
    lengths.push_back(ones.reduce(ReductionCode::Max, otherAxes(position, depth + 1))
                          .reduce(ReductionCode::Sum, {position})
                          .blob);
  return {table.writer, table.writer->add("Concat", lengths)};
}

void writeGatherNd(GatherNdOp op, Writer &writer) {
  Val x = op.getInput();
  int64_t depth = x.rank() - 1;
  Ints layout = join(Ints{depth}, range(depth));
  Term table{&writer, writer.blob(x, Ints(llvm::reverse(range(x.rank()))))};
  Term places{&writer, writer.blob(op.getIndices(), layout)};
  bool isKnown = !llvm::is_contained(x.shape().drop_back(), kUnknown);
  Term sizes = isKnown ? addSizes(x.shape().drop_back(), writer) : measure(table, depth);
  Term picked = addSample(table, places, sizes);
  if (!isKnown) {
    // Nothing can refuse an input as ncnn runs, so one past the limits gives NaN.
    Term isTooLong = sizes.reduce(ReductionCode::Max, {0}).exceeds(kLongestAxis);
    Term isTooLarge = sizes.reduce(ReductionCode::Prod, {0}).exceeds(kLargestExact);
    picked = picked.nanUnless(!isTooLong.apply(BinaryCode::Max, isTooLarge));
  }
  writer.place(op.getResult(), picked.blob, layout);
}

} // namespace

bool canSample(IntsRef shape) {
  return *llvm::max_element(shape) <= kLongestAxis && elementsIn(shape) <= kLargestExact;
}

// GridSample wants the innermost coordinate first. Transposes cost nothing here.
Val sample(Val table, ArrayRef<Val> coordinates) {
  int64_t depth = std::ssize(coordinates);
  Ints perm = join(Ints(llvm::reverse(range(depth))), Ints{depth});
  Vals reversed(coordinates.rbegin(), coordinates.rend());
  return gatherNd(transpose(table, perm), moveAxis(stack(reversed, 0), 0, -1));
}

bool isEmbedding(GatherOp op) {
  Val table = op.getInput(), ids = op.getIndices();
  return op.getAxis() == 0 && op.getBatchAxes() == 0 && llvm::count(ids.shape(), kUnknown) <= 1 &&
         (integerInput(ids) || (table.shape()[0] <= kLongestAxis && !isShared(table)));
}

Val integerInput(Val ids) {
  auto isWide = [](Val x) { return x.dtype() == DType::I32 || x.dtype() == DType::I64; };
  while (isWide(ids) && llvm::isa_and_present<ReshapeOp, CastOp>(ids.getDefiningOp()))
    ids = ids.getDefiningOp()->getOperand(0);
  return isWide(ids) && isa<mlir::BlockArgument>(ids) ? ids : Val();
}

void addGather(Routes &routes) {
  routes.add(judgeGather, writeGather);
  routes.add(judgeGatherNd, writeGatherNd);
  routes.add(judgeScatter);
}

} // namespace lathe::ncnn
