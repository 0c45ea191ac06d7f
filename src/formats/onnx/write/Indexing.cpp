// Gathers and scatters.
#include "formats/onnx/write/Routes.h"

namespace lathe::onnx::writer {
namespace {

using enum Combiner;

Verdict judgeGather(GatherOp op, Facts &) {
  int64_t rank = Val(op.getInput()).rank();
  bool picksInRows = op.getBatchAxes() == rank - 1 && Val(op.getIndices()).rank() == rank;
  return op.getBatchAxes() == 0 || picksInRows ? Verdict::legal() : Verdict::decompose();
}

/// By a vector it gathers from the input as that lies, since resizing puts those between layers.
void writeGather(Writer &w, GatherOp op) {
  Val x = op.getInput(), indices = op.getIndices();
  if (op.getBatchAxes() > 0 || indices.rank() != 1)
    return w.emit(op, op.getBatchAxes() > 0 ? "GatherElements" : "Gather", {w[x], w[indices]},
                  {{"axis", op.getAxis()}});
  Ints order = w.orderOf(x);
  int64_t axis = inversePermutation(order)[op.getAxis()];
  w.place(op.getResult(), w.node("Gather", {w.get(x, order), w[indices]}, {{"axis", axis}}), order);
}

Verdict judgeGatherNd(GatherNdOp op, Facts &) {
  return Val(op.getIndices()).dim(-1) == 0 ? Verdict::decompose() : Verdict::legal();
}

void writeGatherNd(Writer &w, GatherNdOp op) {
  w.emit(op, "GatherND", {w[op.getInput()], w.longs(op.getIndices())});
}

/// ScatterND shares the updates among threads, so no two of them may meet.
bool isPlain(ScatterOp op) {
  return op.getCombiner() == Replace && op.getInRange() && op.getDistinct();
}

/// Scatters the rows of a matrix, which ScatterElements does in turn. Its max and min drop NaN.
Val scatterRows(Combiner combiner, Val table, Val rows, Val updates) {
  auto plainly = [&](Combiner how, Val x, Val values) {
    return guarded(scatter(how, x, rows, values, {.inRange = true}));
  };
  Val result = plainly(combiner, table, updates);
  if (!isFloat(table.dtype()) || (combiner != Max && combiner != Min))
    return result;
  auto onlyNan = [](Val x) { return select(isNan(x), x, 0); };
  return result + plainly(Sum, onlyNan(table), onlyNan(updates));
}

Verdict judgeScatter(ScatterOp op, Facts &facts) {
  Val x = op.getInput(), indices = op.getIndices();
  Combiner combiner = op.getCombiner();
  int64_t depth = indices.shape().back();
  if (std::optional<Verdict> other = retyped(x.dtype(), combiner == Replace ? Types() : kNumbers))
    return *other;
  int64_t since = combiner == Replace ? 0 : combiner == Sum || combiner == Prod ? 16 : 18;
  if (depth == 0 || facts.opset < since)
    return Verdict::decompose();
  if (isPlain(op))
    return Verdict::legal();

  Sizes sizes = x.sizes(), strides;
  for (int64_t axis : range(depth))
    strides.push_back(sizes.sub(axis + 1, depth).product());
  Size height = sizes.sub(0, depth).product(), length = sizes.sub(depth).product();
  Size count = indices.sizes().sub(0, indices.rank() - 1).product();
  indices = cast(reshape(indices, {count, depth}), I64);
  Val rows = depth == 1 ? indices : matmul(indices, cast(expandAxes(strides.vector(), 1), I64));
  Val table = reshape(x, {height, length}), updates = reshape(op.getUpdates(), {count, length});
  if (op.getInRange())
    return Verdict::replace(reshape(scatterRows(combiner, table, rows, updates), sizes));
  // Updates that are dropped go to a spare row.
  Val isInside = greaterEqual(indices, 0) & less(indices, cast(sizes.sub(0, depth).vector(), I64));
  rows = select(reduce(Min, isInside, 1, true), rows, height.val(I64));
  table = scatterRows(combiner, padAxis(table, 0, 0, 1), rows, updates);
  return Verdict::replace(reshape(sliceAxis(table, 0, 0, height), sizes));
}

void writeScatter(Writer &w, ScatterOp op) {
  Val updates = op.getUpdates();
  Id x = w[op.getInput()], indices = w.longs(op.getIndices());
  if (isPlain(op))
    return w.emit(op, "ScatterND", {x, indices, w[updates]});
  constexpr StringRef kReductions[] = {"add", "mul", "max", "min"};
  SmallVector<Setting, 1> settings;
  if (op.getCombiner() != Replace)
    settings.push_back({"reduction", kReductions[static_cast<int>(op.getCombiner())]});
  w.emit(op, "ScatterElements",
         {x, w.node("Expand", {indices, w.sizes(updates, {0, 1})}), w[updates]}, settings);
}

} // namespace

void addIndexing(Routes &routes) {
  routes.add(writeGather, {}, judgeGather);
  routes.add(writeGatherNd, {}, judgeGatherNd);
  routes.add(writeScatter, {}, judgeScatter);
}

} // namespace lathe::onnx::writer
