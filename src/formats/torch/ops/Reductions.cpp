// Reductions, scans and searches along axes.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"

namespace lathe::torch {
namespace {

/// All of them, unless `dim` names some.
Ints axesOf(const Node &n) {
  int64_t rank = n[0].rank();
  return n.has("dim") && rank > 0 ? normalizeAxes(n.ints("dim"), rank) : range(rank);
}

Val over(const Node &n, Combiner combiner, Val x) {
  return reduce(combiner, x, axesOf(n), n.flag("keepdim"));
}

template <Combiner combiner> Val reduced(const Node &n) { return over(n, combiner, n.typed(0)); }
template <Combiner combiner> Val ofTruths(const Node &n) {
  return over(n, combiner, cast(n[0], DType::Bool));
}
template <Combiner combiner> Val running(const Node &n) {
  return scan(combiner, n.typed(0), n.axis());
}
template <bool logarithm> Val shares(const Node &n) {
  return softmax(n.typed(0), n.axis(), logarithm);
}

template <Combiner combiner> Val placeOf(const Node &n) {
  Val x = n[0].dtype() == DType::Bool ? cast(n[0], DType::I32) : n[0];
  Val y = n.has("dim") ? argReduce(combiner, raiseRank(x, 1), n.axis())
                       : argReduce(combiner, flatten(x), 0);
  return n.flag("keepdim") ? expandAxes(y, axesOf(n)) : y;
}

/// Of two tensors, of all elements, or along an axis with the places.
template <Combiner combiner> Vals extreme(const Node &n) {
  if (n.has("other"))
    return combine(combiner, n.typed(0), n.typed("other"));
  Val y = reduced<combiner>(n);
  return n.has("dim") ? Vals{y, placeOf<combiner>(n)} : y;
}

/// For var, std, var_mean and std_mean.
Vals spreadOf(const Node &n) {
  Val x = n[0], mean = reduce(Combiner::Mean, x, axesOf(n), true);
  double correction =
      n.has("correction") ? n.real("correction") : !n.has("unbiased") || n.flag("unbiased");
  Val y = correction == 0 ? over(n, Combiner::Mean, square(x - mean))
                          : over(n, Combiner::Sum, square(x - mean)) /
                                relu(x.count(axesOf(n)).val(n.dtype) - correction);
  return {StringRef(n.call.op).starts_with("std") ? sqrt(y) : y, reshape(mean, y.sizes())};
}

Val length(const Node &n) {
  Val x = n.typed(0);
  double p = n.has("ord") ? n.real("ord") : n.has("p") ? n.real("p") : 2;
  if (std::isinf(p))
    return over(n, p > 0 ? Combiner::Max : Combiner::Min, abs(x));
  if (p == 0 || p == 1)
    return over(n, Combiner::Sum, p == 0 ? cast(notEqual(x, 0), n.dtype) : abs(x));
  return p == 2 ? sqrt(over(n, Combiner::Sum, square(x)))
                : pow(over(n, Combiner::Sum, pow(abs(x), p)), 1 / p);
}

Val logSumExp(const Node &n) {
  Val x = n.typed(0), most = reduce(Combiner::Max, x, axesOf(n), true);
  most = select(isFinite(most), most, 0);
  Val y = log(over(n, Combiner::Sum, exp(x - most)));
  return y + reshape(most, y.sizes());
}

/// A row of minus infinities gives zeros.
Val safeShares(const Node &n) {
  return select(equal(reduce(Combiner::Max, n[0], n.axis(), true), -kInfinity), 0,
                shares<false>(n));
}

Vals best(const Node &n) {
  int64_t axis = n.axis();
  Val x = moveAxis(n[0], axis, -1);
  auto turned = [&](Val y) { return n.flag("largest") ? y : isFloat(y.dtype()) ? -y : ~y; };
  Vals found = topK(turned(x), n.size("k"));
  return {moveAxis(turned(found[0]), -1, axis), moveAxis(found[1], -1, axis)};
}

Vals sorted(const Node &n) { return sort(n[0], n.axis(), n.flag("descending")); }

} // namespace

Rows reductionRows() {
  using enum Combiner;
  return {
      {"sum", reduced<Sum>},
      {"prod", reduced<Prod>},
      {"mean", reduced<Mean>},
      {"amax", reduced<Max>},
      {"amin", reduced<Min>},
      {"any", ofTruths<Max>},
      {"all", ofTruths<Min>},
      {"max", extreme<Max>},
      {"min", extreme<Min>},
      {"argmax", placeOf<Max>},
      {"argmin", placeOf<Min>},
      {"var std var_mean std_mean", spreadOf},
      {"linalg_vector_norm norm", length},
      {"logsumexp", logSumExp},
      {"cumsum", running<Sum>},
      {"cumprod", running<Prod>},
      {"softmax _softmax", shares<false>},
      {"log_softmax _log_softmax", shares<true>},
      {"_safe_softmax", safeShares},
      {"topk", best},
      {"sort", sorted},
      {"argsort", [](const Node &n) { return sorted(n)[1]; }},
  };
}

} // namespace lathe::torch
