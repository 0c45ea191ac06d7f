// Ops that combine or order elements. Each is spelled as JAX spells it, which is what XLA's own
// passes look for.
#include "formats/hlo/write/Routes.h"

namespace lathe::hlo {
namespace {

using enum Combiner;

template <typename Op> Verdict judgeAccumulation(Op op) {
  bool isExact = op.getCombiner() == Max || op.getCombiner() == Min;
  return isExact ? Verdict::legal() : inFloat32Or(op, Verdict::legal());
}

Verdict judgeReduce(ReduceOp op) {
  return op.getCombiner() == Mean ? Verdict::decompose() : judgeAccumulation(op);
}

Val writeReduce(Writer &w, ReduceOp op) {
  Val x = w[op.getInput()], start = w.constant(identityOf(op.getCombiner(), x.dtype()));
  Spec reduced = Spec::of(x.dtype(), pick(x.shape(), otherAxes(op.getAxes(), x.rank())));
  mlir::Operation *reduce =
      w.create("reduce", reduced, {x, start}, {{"dimensions", Ints(op.getAxes())}}, 1);
  return w.reshape(w.combining(reduce, op.getCombiner()), resultOf(op).sizes());
}

Val writeArgReduce(Writer &w, ArgReduceOp op) {
  Val x = w[op.getInput()];
  Vals operands{x, w.iota(x.shape(), op.getAxis()),
                w.constant(identityOf(op.getCombiner(), x.dtype())),
                w.constant(Tensor::zeros(DType::I32, {}))};
  mlir::Operation *reduce = w.create("reduce", {Spec(x.dtype(), resultOf(op).shape), resultOf(op)},
                                     operands, {{"dimensions", Ints{op.getAxis()}}}, 1);
  Spec value(x.dtype(), {}), index(DType::I32, {});
  w.fill(reduce->getRegion(0), {value, index, value, index}, [&](ArrayRef<Val> in) {
    Val a = in[0], i = in[1], b = in[2], j = in[3];
    Val beats = w.compare(op.getCombiner() == Max ? "GT" : "LT", a, b);
    Val wins = w.binary("or", beats, w.compare("NE", a, a)), ties = w.compare("EQ", a, b);
    Val leads = w.binary("or", wins, w.binary("and", ties, w.compare("LT", i, j)));
    return Vals{w.select(wins, a, b), w.select(leads, i, j)};
  });
  return mlir::Value(reduce->getResult(1));
}

/// `extent` and `window` cover every axis.
Val reduceWindow(Writer &w, mlir::Operation *op, Combiner combiner, const Ints &extent,
                 const Window &window) {
  Val x = w[op->getOperand(0)];
  return w.combining(w.create("reduce_window", resultOf(op),
                              {x, w.constant(identityOf(combiner, x.dtype()))},
                              {{"window_dimensions", extent},
                               {"window_strides", window.strides},
                               {"window_dilations", window.dilations},
                               {"padding", w.padding(window.low, window.high)}},
                              1),
                     combiner);
}

Verdict judgeScan(ScanOp op) {
  if (!op.getExclusive())
    return judgeAccumulation(op);
  Val x = op.getInput(), none = constant(identityOf(op.getCombiner(), x.dtype()));
  int64_t shift = op.getBackwards() ? -1 : 1;
  return Verdict::replace(scan(op.getCombiner(), padAxis(x, op.getAxis(), shift, -shift, none),
                               op.getAxis(), false, op.getBackwards()));
}

/// XLA turns a window as long as its axis into a tree of short ones.
Val writeScan(Writer &w, ScanOp op) {
  Ints shape = resultOf(op).sizes(), extent(shape.size(), 1);
  Window window = Window::plain(std::ssize(shape));
  extent[op.getAxis()] = shape[op.getAxis()];
  (op.getBackwards() ? window.high : window.low)[op.getAxis()] = shape[op.getAxis()] - 1;
  return reduceWindow(w, op, op.getCombiner(), extent, window);
}

Verdict judgePool(PoolOp op) {
  Verdict verdict = judgeAccumulation(op);
  if (op.getCombiner() != Mean || verdict.kind != Verdict::Kind::Legal)
    return verdict;
  Val x = op.getInput();
  Window window = Window::of(op);
  Val sums = pool(Sum, x, op.getExtent(), window);
  if (!window.isPadded())
    return Verdict::replace(sums / elementCount(op.getExtent()));
  Val ones = broadcast(scalarOf(x.dtype(), 1), x.sizes().with(0, 1).with(-1, 1));
  return Verdict::replace(sums / pool(Sum, ones, op.getExtent(), window));
}

Val writePool(Writer &w, PoolOp op) {
  auto between = [](int64_t ends, IntsRef inner) { return join(Ints{ends}, inner, Ints{ends}); };
  return reduceWindow(w, op, op.getCombiner(), between(1, op.getExtent()),
                      {between(1, op.getStrides()), between(1, op.getDilations()),
                       between(0, op.getLow()), between(0, op.getHigh())});
}

/// XLA's total order tells -0 from 0, and puts a NaN whose sign bit is set below everything.
Val sortKey(Writer &w, Val x) {
  if (!isFloat(x.dtype()))
    return x;
  Val zero = w.filled(x, 0), signless = w.select(w.compare("EQ", x, zero), zero, x);
  Val isNan = w.compare("NE", x, x);
  return w.select(isNan, w.filled(x, std::nan("")), signless);
}

Vals writeSort(Writer &w, SortOp op) {
  Vals operands(w[op.getInput()]);
  if (!op.getIndices().use_empty())
    operands.push_back(w.iota(operands[0].shape(), op.getAxis()));
  mlir::Operation *sort = w.create("sort", specsOf(operands.values()), operands,
                                   {{"dimension", op.getAxis()}, {"is_stable", true}}, 1);
  Specs pairs;
  for (Val operand : operands)
    pairs.append(2, Spec(operand.dtype(), {}));
  w.fill(sort->getRegion(0), pairs, [&](ArrayRef<Val> in) {
    SmallVector<Setting> settings{
        {"comparison_direction", StringRef(op.getDescending() ? "GT" : "LT")}};
    if (isFloat(in[0].dtype()))
      settings.push_back({"compare_type", StringRef("TOTALORDER")});
    return Vals(
        w.op("compare", Spec(DType::Bool, {}), {sortKey(w, in[0]), sortKey(w, in[1])}, settings));
  });
  return mlir::ValueRange(sort->getResults());
}

Vals writeTopK(Writer &w, TopKOp op) {
  Val x = w[op.getInput()], keys = sortKey(w, x);
  Vals top = w.extension("mhlo.topk", specsOf(op->getResults()), keys,
                         {{"k", Val(op.getValues()).shape().back()}, {"largest", true}});
  if (keys != x)
    top[0] = w.gather(x, top[1], x.rank() - 1, x.rank() - 1);
  return top;
}

} // namespace

void addReductionRoutes(Routes &routes) {
  routes.add(writeReduce, judgeReduce);
  routes.add(writeArgReduce);
  routes.add(writeScan, judgeScan);
  routes.add(writePool, judgePool);
  routes.add(writeSort);
  routes.add(writeTopK);
}

} // namespace lathe::hlo
