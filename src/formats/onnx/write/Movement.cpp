// Ops that make and move elements.
#include "formats/onnx/write/Routes.h"
#include "passes/layout/Arrangement.h"

namespace lathe::onnx::writer {
namespace {

constexpr DType kRepeated[] = {Bool, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64},
                kPadded[] = {Bool, I8, U8, I32, U32, I64, U64, F32, F64};
/// Slice clamps its ends.
constexpr int64_t kPastAnyEnd = int64_t{1} << 40;

void writeConstant(Writer &w, ConstantOp op) {
  Val y = op.getResult();
  w.defer(y, range(y.rank()),
          [&w, y](IntsRef order) { return w.constant(y.constant().transpose(order)); });
}

void writeShape(Writer &w, ShapeOp op) {
  Val x = op.getInput();
  w.place(op.getResult(), w.cast(w.sizes(x, range(x.rank())), I32));
}

void writeIota(Writer &w, IotaOp op) {
  w.emit(op, "Range", {w.scalar(I32, 0), w.node("Squeeze", w[op.getShape()]), w.scalar(I32, 1)});
}

/// Unless it is told otherwise, Reshape reads a size of 0 as the input's own.
void writeReshape(Writer &w, ReshapeOp op) {
  Val x = op.getInput(), shape = op.getShape();
  Ints order = w.orderOf(x);
  Id input = llvm::is_sorted(solidAxes(x, order)) ? w.get(x, order) : w[x];
  Setting zeros = {"allowzero", 1};
  bool mayHaveZeros = !shape.ints() || llvm::is_contained(*shape.ints(), 0);
  w.emit(op, "Reshape", {input, w.longs(shape)},
         mayHaveZeros && w.opset >= 14 ? Settings(zeros) : Settings());
}

void writeBroadcast(Writer &w, BroadcastOp op) {
  w.emit(op, "Expand", {w[op.getInput()], w.longs(op.getShape())});
}

void writeTile(Writer &w, TileOp op) {
  w.emit(op, "Tile", {w[op.getInput()], w.longs(op.getMultiples())});
}

void writeReverse(Writer &w, ReverseOp op) {
  auto each = [&](int64_t value) { return w.ints(Ints(op.getAxes().size(), value)); };
  w.emit(op, "Slice",
         {w[op.getInput()], each(-1), each(-kPastAnyEnd), w.ints(op.getAxes()), each(-1)});
}

void writeConcat(Writer &w, ConcatOp op) {
  w.emit(op, "Concat", w.all(op.getInputs()), {{"axis", op.getAxis()}});
}

void writeSlice(Writer &w, SliceOp op) {
  Val x = op.getInput();
  std::optional<Ints> starts = Val(op.getStarts()).ints(), spans = Val(op.getSizes()).ints();
  IntsRef strides = op.getStrides();
  Ints axes = range(x.rank());
  if (spans)
    for (auto [span, stride] : llvm::zip(*spans, strides))
      span = span < 0 ? kPastAnyEnd : span * stride;
  if (starts && spans) {
    llvm::erase_if(axes,
                   [&](int64_t axis) { return x.dim(axis) == Val(op.getResult()).dim(axis); });
    for (auto [span, start] : llvm::zip(*spans, *starts))
      span += start;
    return w.emit(op, "Slice",
                  {w[x], w.ints(pick(*starts, axes)), w.ints(pick(*spans, axes)), w.ints(axes),
                   w.ints(pick(strides, axes))});
  }
  Id first = w.longs(op.getStarts()), steps = w.ints(strides), sizes = w.longs(op.getSizes());
  Id span = spans ? w.ints(*spans)
                  : w.node("Where", {w.node("Less", {sizes, w.ints(0)}), w.ints(kPastAnyEnd),
                                     w.node("Mul", {sizes, steps})});
  w.emit(op, "Slice", {w[x], first, w.node("Add", {first, span}), w.ints(axes), steps});
}

/// A scatter of the update's rows, which copies the input only once.
Verdict judgeUpdateSlice(UpdateSliceOp op, Facts &) {
  Val x = op.getInput(), update = op.getUpdate();
  Ints partial = range(x.rank());
  llvm::erase_if(partial, [&](int64_t axis) { return x.dim(axis) == update.dim(axis); });
  if (partial.size() == 1 && x.isStatic() && update.isStatic() && Val(op.getStarts()).ints())
    return Verdict::decompose();
  int64_t depth = partial.back() + 1;
  Sizes lead = update.sizes().sub(0, depth);
  Vals places;
  for (int64_t axis : range(depth))
    places.push_back(broadcast(iota(lead[axis], axis, depth), lead));
  Val room = x.sizes().sub(0, depth).vector() - lead.vector();
  Val corner = max(min(sliceAxis(op.getStarts(), 0, 0, depth), room), 0);
  return Verdict::replace(scatter(Combiner::Replace, x, stack(places, -1) + corner, update,
                                  {.inRange = true, .distinct = true}));
}

Verdict judgePad(PadOp op, Facts &) {
  return op.getMode() == PadMode::Symmetric ? Verdict::decompose() : Verdict::legal();
}

/// It pads the input as that lies, since legalizing puts pads between layers.
void writePad(Writer &w, PadOp op) {
  Val x = op.getInput(), low = op.getLow(), high = op.getHigh();
  Ints order = w.orderOf(x);
  auto arranged = [&](Val amounts) { return w.node("Gather", {w.longs(amounts), w.ints(order)}); };
  Ids inputs = {w.get(x, order),
                low.ints() && high.ints()
                    ? w.ints(join(pick(*low.ints(), order), pick(*high.ints(), order)))
                    : w.node("Concat", {arranged(low), arranged(high)}, {{"axis", 0}})};
  bool reflects = op.getMode() == PadMode::Reflect;
  if (!reflects)
    inputs.push_back(w[op.getFill()]);
  w.place(op.getResult(), w.node("Pad", inputs, {{"mode", reflects ? "reflect" : "constant"}}),
          order);
}

} // namespace

void addMovement(Routes &routes) {
  routes.add(writeConstant);
  routes.add(writeShape);
  routes.add(writeIota);
  routes.add(writeReshape);
  // The writer sees to transposes itself.
  routes.replace(+[](TransposeOp, Facts &) { return Verdict::legal(); });
  routes.add(writeBroadcast, kRepeated);
  routes.add(writeTile, kRepeated);
  routes.add(writeReverse);
  routes.add(writeConcat);
  routes.add(writeSlice);
  routes.replace(judgeUpdateSlice);
  routes.add(writePad, kPadded, judgePad);
}

} // namespace lathe::onnx::writer
