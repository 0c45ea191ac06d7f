#include "ir/formulas/LinearAlgebra.h"
#include "tf/lower/ops/Rows.h"

namespace lathe::tf {
namespace {

Val along(const Node &n, Combiner combiner, Val x) {
  return reduce(combiner, x, normalizeAxes(n.intsOperand(1), x.rank()), n.flag("keep_dims"));
}

template <Combiner combiner> Val reduced(const Node &n) { return along(n, combiner, n[0]); }

Val euclideanNorm(const Node &n) {
  Val sum = along(n, Combiner::Sum, n[0] * conjugate(n[0]));
  return isInteger(sum.dtype()) ? cast(sqrt(cast(sum, DType::F64)), sum.dtype()) : sqrt(sum);
}

template <Combiner combiner> Val position(const Node &n) {
  return cast(argReduce(combiner, n[0], n.intOperand(1)), n.resultType());
}

template <Combiner combiner> Val running(const Node &n) {
  return scan(combiner, n[0], n.intOperand(1), n.flag("exclusive"), n.flag("reverse"));
}

/// Doubles the span that each element covers until it is the whole axis. No one offset would keep
/// the exponentials of every prefix in range.
Val runningLogSumExp(const Node &n) {
  int64_t axis = normalizeAxis(n.intOperand(1), n[0].rank());
  Size length = n[0].size(axis);
  auto delayed = [&](Val x, const Size &by) {
    return n.flag("reverse") ? sliceAxis(padAxis(x, axis, 0, by, -kInfinity), axis, by, length)
                             : sliceAxis(padAxis(x, axis, by, 0, -kInfinity), axis, 0, length);
  };
  auto doubled = [&](Val x, const Size &span) {
    Val y = delayed(x, span), high = max(x, y);
    return select(isInf(high), high, high + log1p(exp(-abs(x - y))));
  };
  Val x = n.flag("exclusive") ? delayed(n[0], 1) : n[0];
  if (length.isStatic()) {
    for (int64_t span = 1; span < length.value(); span *= 2)
      x = doubled(x, span);
    return x;
  }
  return whileLoop(
      {x, Size(1).val()}, [&](ArrayRef<Val> now) { return less(now[1], length.val()); },
      [&](ArrayRef<Val> now) -> Vals { return {doubled(now[0], Size(now[1])), now[1] * 2}; })[0];
}

} // namespace

Rows reductionRows() {
  return {
      {"Sum", reduced<Combiner::Sum>},
      {"Prod", reduced<Combiner::Prod>},
      {"Max Any", reduced<Combiner::Max>},
      {"Min All", reduced<Combiner::Min>},
      {"Mean", reduced<Combiner::Mean>},
      {"EuclideanNorm", euclideanNorm},
      {"L2Loss",
       [](const Node &n) { return reduce(Combiner::Sum, square(n[0]), range(n[0].rank())) / 2; }},
      {"ArgMax", position<Combiner::Max>},
      {"ArgMin", position<Combiner::Min>},
      {"Cumsum", running<Combiner::Sum>},
      {"Cumprod", running<Combiner::Prod>},
      {"CumulativeLogsumexp", runningLogSumExp},
  };
}

} // namespace lathe::tf
