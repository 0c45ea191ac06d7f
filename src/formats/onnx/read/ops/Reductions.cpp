#include "formats/onnx/read/ops/Rows.h"

namespace lathe::onnx {
namespace {

Ints axesOf(const Node &n) {
  Ints axes = n.intsAt(1, "axes");
  return axes.empty() && !n.flag("noop_with_empty_axes") ? range(n[0].rank()) : axes;
}

Val over(const Node &n, Combiner combiner, Val x) {
  return reduce(combiner, x, axesOf(n), n.flag("keepdims", true));
}

template <Combiner combiner> Val reduced(const Node &n) { return over(n, combiner, n[0]); }

/// `function` of floats, for an input that may hold integers.
template <Val (*function)(const Node &, Val)> Val ofReals(const Node &n) {
  DType dtype = n[0].dtype();
  return cast(function(n, isFloat(dtype) ? n[0] : cast(n[0], DType::F64)), dtype);
}

Val length(const Node &n, Val x) { return sqrt(over(n, Combiner::Sum, square(x))); }
Val logSum(const Node &n, Val x) { return log(over(n, Combiner::Sum, x)); }

Val finiteOrZero(Val x) { return select(isFinite(x), x, 0); }

Val logSumExp(const Node &n, Val x) {
  Val shift = finiteOrZero(reduce(Combiner::Max, x, axesOf(n), true));
  Val y = log(reduce(Combiner::Sum, exp(x - shift), axesOf(n), true)) + shift;
  return n.flag("keepdims", true) ? y : squeeze(y, axesOf(n));
}

/// Each step doubles the run of elements that a place has taken in.
Val runningLogSumExp(const Node &n) {
  Val x = n[0];
  int64_t axis = n.axis(x.rank(), 0);
  Size count = x.size(axis);
  auto step = [&](ArrayRef<Val> now) -> Vals {
    Val places = iota(count) - now[0], y = now[1];
    Val before =
        select(along(less(places, 0), axis, x.rank()), -kInfinity, gather(y, max(places, 0), axis));
    Val shift = finiteOrZero(max(y, before));
    return {now[0] * 2, log(exp(y - shift) + exp(before - shift)) + shift};
  };
  DType working = x.dtype() == DType::F64 ? DType::F64 : DType::F32;
  return cast(whileLoop(
                  {scalarOf(DType::I32, 1), cast(x, working)},
                  [&](ArrayRef<Val> now) { return less(now[0], count.val()); }, step)[1],
              x.dtype());
}

template <Combiner combiner> Val place(const Node &n) {
  Val x = n[0];
  int64_t axis = n.axis(x.rank(), 0);
  Val found = n.flag("select_last_index")
                  ? (x.size(axis) - 1).val() - argReduce(combiner, reverse(x, axis), axis)
                  : argReduce(combiner, x, axis);
  return cast(n.flag("keepdims", true) ? expandAxes(found, axis) : found, DType::I64);
}

template <Combiner combiner> Val running(const Node &n) {
  return scan(combiner, n[0], n.fixedInt(1), n.flag("exclusive"), n.flag("reverse"));
}

/// Before opset 13, these work on all axes from `axis` on.
Val normalized(const Node &n) {
  Val x = n[0];
  int64_t axis = n.axis(x.rank(), n.opset() < 13 ? 1 : -1);
  if (n.opset() < 13)
    x = reshape(x, join(x.sizes().sub(0, axis), Sizes{x.sizes().sub(axis).product()}));
  x = n.kind() == "Hardmax" ? oneHot(argReduce(Combiner::Max, x, axis), x.size(axis),
                                     scalarOf(x.dtype(), 1), scalarOf(x.dtype(), 0), axis)
                            : softmax(x, axis, n.kind() == "LogSoftmax");
  return reshape(x, n[0].sizes());
}

Val negativeLikelihood(const Node &n, Val logarithms) {
  Val labels = n[1], weights = broadcast(scalarOf(logarithms.dtype(), 1), labels.sizes());
  Val isKept = n.has("ignore_index") ? notEqual(labels, n.integer("ignore_index"))
                                     : scalarOf(DType::Bool, true);
  labels = select(isKept, labels, 0);
  weights = select(isKept, n.has(2) ? gather(n[2], labels) : weights, 0);
  Val picked = gather(moveAxis(logarithms, 1, -1), labels, labels.rank(), labels.rank());
  Val losses = select(isKept, -picked * weights, 0);
  auto total = [](Val x) { return reduce(Combiner::Sum, x, range(x.rank())); };
  int64_t reduction = n.choice("reduction", {"mean", "sum", "none"});
  return reduction == 0 ? total(losses) / total(weights) : reduction == 1 ? total(losses) : losses;
}

Vals crossEntropy(const Node &n) {
  Val logarithms = softmax(n[0], 1, true);
  return {negativeLikelihood(n, logarithms), logarithms};
}

} // namespace

Rows reductionRows() {
  using enum Combiner;
  return {
      {"ReduceSum", reduced<Sum>},
      {"ReduceMean", reduced<Mean>},
      {"ReduceProd", reduced<Prod>},
      {"ReduceMax", reduced<Max>},
      {"ReduceMin", reduced<Min>},
      {"ReduceL1", [](const Node &n) { return over(n, Sum, abs(n[0])); }},
      {"ReduceSumSquare", [](const Node &n) { return over(n, Sum, square(n[0])); }},
      widened({"ReduceL2", ofReals<length>}),
      widened({"ReduceLogSum", ofReals<logSum>}),
      {"ReduceLogSumExp", ofReals<logSumExp>},
      {"LogCumSumExp", runningLogSumExp},
      {"ArgMax", place<Max>},
      {"ArgMin", place<Min>},
      {"CumSum", running<Sum>},
      {"CumProd", running<Prod>},
      {"Softmax LogSoftmax Hardmax", normalized},
      {"NegativeLogLikelihoodLoss", [](const Node &n) { return negativeLikelihood(n, n[0]); }},
      {"SoftmaxCrossEntropyLoss", crossEntropy},
  };
}

} // namespace lathe::onnx
