// Reductions and scans along axes.
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"

namespace lathe::torch {
namespace {

/// All of them, unless `dim` names some.
Ints axesOf(const Node &n) {
  int64_t rank = n[0].rank();
  return n.has("dim") && rank > 0 ? normalizeAxes(n.ints("dim"), rank) : range(rank);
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
  Val y = n.has("dim") ? argReduce(combiner, x, n.axis()) : argReduce(combiner, flatten(x), 0);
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
  bool isFrobenius = n.has("ord") && n.atoms("ord")[0].text == "fro";
  LATHE_REQUIRE(n.call.op == "linalg_vector_norm" || isFrobenius || !n.has("ord") ||
                    axesOf(n).size() == 1,
                "of the norms of matrices, only Frobenius's is supported");
  return lengthOf(n.typed(0), isFrobenius ? 2 : n.real("ord", n.real("p", 2)), axesOf(n),
                  n.flag("keepdim"));
}

Val shortened(const Node &n) {
  Val length = lengthOf(n[0], n.real("p"), otherAxes(n.axis(), n[0].rank()), true);
  return n[0] * select(greater(length, n.real("maxnorm")), n.real("maxnorm") / (length + 1e-7), 1);
}

template <bool isMean> Val ofNumbers(const Node &n) {
  Val x = n[0], counts = isFloat(x.dtype()) ? ~isNan(x) : equal(x, x);
  Val sum = over(n, Combiner::Sum, cast(select(counts, x, 0), n.dtype));
  return isMean ? sum / over(n, Combiner::Sum, cast(counts, n.dtype)) : sum;
}

/// Of equal extremes, the place is the last one's.
template <Combiner combiner> Vals runningExtreme(const Node &n) {
  Val x = n[0], y = scan(combiner, x, n.axis());
  Val isNew = isFloat(n.dtype) ? equal(x, y) | isNan(x) : equal(x, y);
  Val places =
      scan(Combiner::Max, select(isNew, iota(x.size(n.axis()), n.axis(), x.rank()), 0), n.axis());
  return {y, places};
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

} // namespace

Val over(const Node &n, Combiner combiner, Val x) {
  return reduce(combiner, x, axesOf(n), n.flag("keepdim"));
}

Val lengthOf(Val x, double p, IntsRef axes, bool keepAxes) {
  auto all = [&](Combiner combiner, Val y) { return reduce(combiner, y, axes, keepAxes); };
  if (std::isinf(p))
    return all(p > 0 ? Combiner::Max : Combiner::Min, abs(x));
  if (p == 0 || p == 1)
    return all(Combiner::Sum, p == 0 ? cast(notEqual(x, 0), x.dtype()) : abs(x));
  return p == 2 ? sqrt(all(Combiner::Sum, square(x)))
                : pow(all(Combiner::Sum, pow(abs(x), p)), 1 / p);
}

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
      {"linalg_vector_norm linalg_norm linalg_matrix_norm frobenius_norm norm", length},
      {"logsumexp special_logsumexp", logSumExp},
      {"cumsum", running<Sum>},
      {"cumprod", running<Prod>},
      {"softmax _softmax special_softmax", shares<false>},
      {"log_softmax _log_softmax special_log_softmax", shares<true>},
      {"_safe_softmax", safeShares},
      {"aminmax", [](const Node &n) { return Vals{reduced<Min>(n), reduced<Max>(n)}; }},
      {"count_nonzero",
       [](const Node &n) { return over(n, Sum, cast(cast(n[0], DType::Bool), DType::I32)); }},
      {"nansum", ofNumbers<false>},
      {"nanmean", ofNumbers<true>},
      {"cummax", runningExtreme<Max>},
      {"cummin", runningExtreme<Min>},
      {"logcumsumexp", [](const Node &n) { return scanLogSumExp(n[0], n.axis(), false, false); }},
      {"renorm", shortened},
      {"dist",
       [](const Node &n) { return lengthOf(flatten(n.typed(0) - n.typed(1)), n.real("p"), 0); }},
  };
}

} // namespace lathe::torch
