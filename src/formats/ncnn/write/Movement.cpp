#include "formats/ncnn/write/Routes.h"

namespace lathe::ncnn {
namespace {

int64_t positionOf(IntsRef layout, int64_t axis) {
  return llvm::find(layout, axis) - layout.begin();
}

void writeTranspose(TransposeOp op, Writer &writer) {
  Ints from = writer.layoutOf(op.getInput()), inverse = inversePermutation(op.getPerm());
  auto moved = [&](int64_t axis) { return axis == kUnit ? kUnit : inverse[axis]; };
  writer.place(op.getResult(), writer.blob(op.getInput(), from), llvm::map_to_vector(from, moved));
}

Verdict judgeReshape(ReshapeOp op) {
  Val x = op.getInput(), y = op.getResult();
  return legalIf(llvm::count(y.shape(), kUnknown) <= 1 || reshapedLayout(x, solidAxes(x), y),
                 kFixShapes);
}

void writeReshape(ReshapeOp op, Writer &writer) {
  Val x = op.getInput(), y = op.getResult();
  Ints from = writer.layoutOf(x);
  std::optional<Ints> to = reshapedLayout(x, from, y);
  if (!to)
    from = solidAxes(x), to = solidAxes(y);
  writer.place(y, writer.blob(x, from, blobShape(y.shape(), *to)), *to);
}

void writeConcat(ConcatOp op, Writer &writer) {
  Vals parts(op.getInputs());
  llvm::erase_if(parts, [](Val part) { return llvm::is_contained(part.shape(), 0); });
  int64_t axis = op.getAxis();
  Ints layout = writer.layoutFor(op.getResult(), parts, axis);
  auto blobs = llvm::map_to_vector(parts, [&](Val part) { return writer.blob(part, layout); });
  writer.place(op.getResult(), writer.add("Concat", blobs, {{0, positionOf(layout, axis)}}),
               layout);
}

/// Where a slice ends along `axis`, as Crop says it: from the front, or else from the back.
std::optional<int64_t> cropEnd(Val x, Val y, int64_t axis, int64_t start) {
  constexpr int64_t kMostCut = 232;
  if (y.dim(axis).isStatic())
    return start + y.shape()[axis];
  for (int64_t cut = 0; cut <= kMostCut; ++cut)
    if (y.dim(axis) == x.dim(axis) - (start + cut))
      return cut == 0 ? kAutomatic : -cut;
  return std::nullopt;
}

Verdict judgeSlice(SliceOp op) {
  Val x = op.getInput(), y = op.getResult();
  std::optional<Ints> starts = Val(op.getStarts()).ints();
  if (!starts)
    return Verdict::decompose("ncnn crops only at fixed places");
  for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
    int64_t count = y.shape()[axis], start = (*starts)[axis];
    LATHE_REQUIRE(cropEnd(x, y, axis, start) && (stride == 1 || count == 1 || x.isStatic()), "{0}",
                  kFixShapes);
    if (stride == 1 || count == 1)
      continue;
    // Every stride-th element is the first of a row, once the axis is folded into rows.
    Sizes sizes = x.sizes();
    Val rows = padAxis(x, axis, -start, start + count * stride - x.shape()[axis]);
    rows = reshape(rows, join(sizes.sub(0, axis), Sizes{count, stride}, sizes.sub(axis + 1)));
    Ints strides(op.getStrides());
    strides[axis] = 1;
    return Verdict::replace(
        slice(pickAt(rows, axis + 1, 0), Sizes(*starts).with(axis, 0), y.sizes(), strides));
  }
  return Verdict::legal();
}

void writeSlice(SliceOp op, Writer &writer) {
  Val x = op.getInput(), y = op.getResult();
  Ints layout = writer.layoutOf(x), all = *Val(op.getStarts()).ints(), starts, ends, positions;
  for (auto [position, axis] : llvm::enumerate(layout))
    if (axis != kUnit && !(x.dim(axis) == y.dim(axis))) {
      starts.push_back(all[axis]);
      ends.push_back(*cropEnd(x, y, axis, all[axis]));
      positions.push_back(position);
    }
  Blob whole = writer.blob(x, layout);
  writer.place(y,
               starts.empty()
                   ? whole
                   : writer.add("Crop", whole, {{9, starts}, {10, ends}, {11, positions}}),
               layout);
}

Verdict judgePad(PadOp op) {
  std::optional<Ints> low = Val(op.getLow()).ints(), high = Val(op.getHigh()).ints();
  LATHE_REQUIRE(low && high, "{0}", kFixShapes);
  std::optional<double> fill = Val(op.getFill()).splat();
  // One mirrored element is a copy of the edge.
  bool isOffered =
      op.getMode() == PadMode::Constant
          ? fill && std::isfinite(*fill)
          : op.getMode() == PadMode::Reflect ||
                llvm::all_of(join(*low, *high), [](int64_t amount) { return amount <= 1; });
  return legalIf(isOffered && solidAxes(op.getResult()).size() < kBlobRank);
}

void writePad(PadOp op, Writer &writer) {
  constexpr std::pair<int, int> kIds[] = {{2, 3}, {0, 1}, {7, 8}}; // From the innermost axis out.
  Val x = op.getInput(), y = op.getResult();
  Ints low = *Val(op.getLow()).ints(), high = *Val(op.getHigh()).ints();
  Ints layout = including(x, writer.layoutOf(x), solidAxes(y));
  if (layout.size() == kBlobRank)
    layout = solidAxes(y, layout);
  Params params;
  if (op.getMode() == PadMode::Constant)
    params[5] = *Val(op.getFill()).splat();
  else
    params[4] = op.getMode() == PadMode::Reflect ? 2 : 1;
  for (auto [axis, ids] : llvm::zip(llvm::reverse(layout), kIds))
    if (axis != kUnit) {
      params[ids.first] = low[axis];
      params[ids.second] = high[axis];
    }
  writer.place(y, writer.add("Padding", writer.blob(x, layout), params), layout);
}

/// How often a broadcast or a tile repeats each of its result's axes.
std::optional<Ints> repeatsOf(Val x, Val y) {
  Ints repeats;
  for (int64_t axis = -y.rank(); axis < 0; ++axis) {
    Dim from = axis + x.rank() < 0 ? Dim(1) : x.dim(axis), to = y.dim(axis);
    if (!(from == to) && !(from.isStatic() && to.isStatic()))
      return std::nullopt;
    repeats.push_back(from == to ? 1 : to.value() / from.value());
  }
  return repeats;
}

template <typename Op> Verdict judgeRepeat(Op op) {
  LATHE_REQUIRE(repeatsOf(op.getInput(), op.getResult()), "{0}", kFixShapes);
  return Verdict::legal();
}

template <typename Op> void writeRepeat(Op op, Writer &writer) {
  Val x = op.getInput(), y = op.getResult();
  Ints layout = writer.layoutFor(y, x, solidAxes(y));
  Blob blob = writer.blob(x, aligned(layout, y.rank(), x.rank()));
  writer.place(y, writer.add("Tile", blob, {{2, blobShape(*repeatsOf(x, y), layout)}}), layout);
}

} // namespace

void addMovement(Routes &routes) {
  routes.add(always<TransposeOp>, writeTranspose);
  routes.add(judgeReshape, writeReshape);
  routes.add(always<ConcatOp>, writeConcat);
  routes.add(judgeSlice, writeSlice);
  routes.add(judgePad, writePad);
  routes.add(judgeRepeat<BroadcastOp>, writeRepeat<BroadcastOp>);
  routes.add(judgeRepeat<TileOp>, writeRepeat<TileOp>);
}

} // namespace lathe::ncnn
