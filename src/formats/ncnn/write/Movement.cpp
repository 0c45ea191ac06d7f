#include "formats/ncnn/write/Routes.h"
#include "formats/ncnn/write/Rulers.h"
#include "ir/analysis/Symbols.h"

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

/// The most that Crop counts from the back. One more is `kAutomatic`.
constexpr int64_t kMostCut = 232;

/// Where a slice starts, as Crop says it: from the front, or for a fixed count from the back.
std::optional<Ints> cropStarts(SliceOp op) {
  Val x = op.getInput(), y = op.getResult();
  Ints starts;
  for (auto [axis, start] : llvm::enumerate(Spec::of(op.getStarts()).elements())) {
    Dim back = start - x.dim(axis);
    if (!start.isStatic() &&
        !(back.value() >= -kMostCut && back.value() < 0 && y.dim(axis).isStatic()))
      return std::nullopt;
    starts.push_back(start.isStatic() ? start.value() : back.value());
  }
  return starts;
}

/// Where a slice ends along `axis`, as Crop says it: from the front, or else from the back.
std::optional<int64_t> cropEnd(Val x, Val y, int64_t axis, int64_t start) {
  if (y.dim(axis).isStatic())
    return start + y.shape()[axis] == 0 ? kAutomatic : start + y.shape()[axis];
  if (uncapped(y.dim(axis)) == x.dim(axis) - start)
    return start + capOf(y.dim(axis));
  for (int64_t cut = 0; cut <= kMostCut; ++cut)
    if (y.dim(axis) == x.dim(axis) - (start + cut))
      return cut == 0 ? kAutomatic : -cut;
  return std::nullopt;
}

/// For places or sizes that Crop cannot be told.
Val sliceByGathering(SliceOp op) {
  Val x = op.getInput(), y = op.getResult();
  Sizes starts = Val(op.getStarts());
  for (auto [axis, stride] : llvm::enumerate(op.getStrides()))
    if (!(x.dim(axis) == y.dim(axis)))
      x = gather(x, countUpTo(y.dim(axis), op) * stride + starts[axis].val(), axis);
  return x;
}

Verdict judgeSlice(SliceOp op) {
  Val x = op.getInput(), y = op.getResult();
  std::optional<Ints> starts = cropStarts(op);
  if (!starts)
    return Verdict::replace(sliceByGathering(op));
  for (auto [axis, stride] : llvm::enumerate(op.getStrides())) {
    int64_t count = y.shape()[axis], start = (*starts)[axis];
    if (!cropEnd(x, y, axis, start) || (stride != 1 && count != 1 && !x.isStatic()))
      return Verdict::replace(sliceByGathering(op));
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
  Ints layout = writer.layoutOf(x), all = *cropStarts(op), starts, ends, positions;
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

/// For amounts that may be 0 as it runs, so that no blob could hold the border.
Val padByGathering(PadOp op) {
  Val x = op.getInput(), y = op.getResult();
  Sizes low = Val(op.getLow());
  for (int64_t axis : range(x.rank())) {
    if (x.dim(axis) == y.dim(axis))
      continue;
    Val places = countUpTo(y.dim(axis), op) - low[axis].val(), size = x.size(axis).val();
    if (op.getMode() == PadMode::Constant) {
      x = gather(padAxis(x, axis, 1, 1, op.getFill()), min(max(places, -1), size) + 1, axis);
      continue;
    }
    int64_t repeats = op.getMode() == PadMode::Symmetric;
    x = gather(x, min(max(places, -repeats - places), size * 2 - places + (repeats - 2)), axis);
  }
  return x;
}

Verdict judgePad(PadOp op) {
  std::optional<Ints> low = Val(op.getLow()).ints(), high = Val(op.getHigh()).ints();
  if (!low || !high)
    return Verdict::replace(padByGathering(op));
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

Verdict judgeBroadcast(BroadcastOp op) {
  Val y = op.getResult();
  if (repeatsOf(op.getInput(), y))
    return Verdict::legal();
  Val x = raiseRank(op.getInput(), y.rank());
  DType dtype = y.dtype() == DType::Bool ? DType::F32 : y.dtype();
  for (int64_t axis : range(y.rank()))
    if (!(x.dim(axis) == y.dim(axis))) {
      // One unknown size may be 1 or the other, and a product takes both.
      x = cast(x, dtype) * along(cast(rulerOf(y.dim(axis), op), dtype), axis, y.rank());
    }
  return Verdict::replace(cast(x, y.dtype()));
}

Verdict judgeTile(TileOp op) {
  return legalIf(repeatsOf(op.getInput(), op.getResult()).has_value());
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
  routes.add(judgeBroadcast, writeRepeat<BroadcastOp>);
  routes.add(judgeTile, writeRepeat<TileOp>);
}

} // namespace lathe::ncnn
