#include "formats/tflite/devices/micro/Kernels.h"
#include "formats/tflite/devices/micro/Routes.h"

namespace lathe::tflite::writer::micro {
namespace {

using enum DType;

constexpr double kPi = std::numbers::pi, kNan = std::numeric_limits<double>::quiet_NaN();

Val wholePower(Val x, int64_t exponent) {
  if (exponent <= 1)
    return exponent == 1 ? x : 1 / wholePower(x, -exponent);
  Val even = square(wholePower(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

Val power(Val x, Val y) {
  constexpr double kMostFactors = 64;
  if (std::optional<double> exponent = y.splat(); exponent && *exponent != 0) {
    if (std::abs(*exponent) <= kMostFactors && *exponent == std::trunc(*exponent))
      return wholePower(x, static_cast<int64_t>(*exponent));
    if (std::isfinite(*exponent) && *exponent != std::trunc(*exponent))
      return exp(*exponent * log(x));
  }
  if (isConstantWhere(x, [](double base) { return base > 0 && base != 1; }))
    return exp(y * log(x));
  Val size = select(equal(y, 0) | equal(abs(x), 1), 1, exp(y * log(abs(x))));
  Val ofNegative = select(equal(floor(y), y), select(equal(floorMod(y, 2), 1), -size, size), kNan);
  return select(less(x, 0), ofNegative, size);
}

/// Of the point (x, y). Two reflections and a turn by 45 degrees bring the tangent under 0.42,
/// where eight terms of the series are as good as float32.
Val angle(Val y, Val x) {
  constexpr int kTerms = 8;
  Val across = abs(x), up = abs(y), isSteep = greater(up, across);
  Val near = select(isSteep, across, up), far = select(isSteep, up, across);
  Val ratio = select(equal(near, far), cast(notEqual(far, 0), F32), near / far);
  Val isTurned = greater(ratio, std::numbers::sqrt2 - 1);
  Val t = select(isTurned, (ratio - 1) / (ratio + 1), ratio), sum = scalarOf(F32, 0);
  for (int term = kTerms - 1; term >= 0; --term)
    sum = 1.0 / (2 * term + 1) - (term == kTerms - 1 ? sum : square(t) * sum);
  Val result = t * sum + cast(isTurned, F32) * (kPi / 4);
  result = select(isSteep, kPi / 2 - result, result);
  // The reciprocal tells the sign of a zero.
  auto isNegative = [](Val value) { return less(value, 0) | less(1 / value, 0); };
  result = select(isNegative(x), kPi - result, result);
  return select(isNegative(y), -result, result);
}

/// Whether `a` comes before `b` in a descending order with NaN first, and whether they tie.
std::pair<Val, Val> order(Val a, Val b) {
  if (!isFloat(a.dtype()))
    return {greater(a, b), equal(a, b)};
  return {greater(a, b) | (isNan(a) & ~isNan(b)), equal(a, b) | (isNan(a) & isNan(b))};
}

/// The indices of the first `count` in a stable sort of the last axis. An element's place is the
/// number of those that come before it.
Val orderByCounting(Val x, int64_t count, bool descending) {
  int64_t length = x.shape().back();
  Val others = expandAxes(x, -2), own = expandAxes(x, -1);
  Val columns = cast(iota(length), F32), rows = expandAxes(columns, -1);
  auto [precedes, ties] = descending ? order(others, own) : order(own, others);
  Val places = reduce(Combiner::Sum, cast(precedes | (ties & less(columns, rows)), F32), -1);
  Val wanted = expandAxes(cast(iota(count), F32), -1);
  return argReduce(Combiner::Max, cast(equal(expandAxes(places, -2), wanted), F32), -1);
}

/// The same for a few of many, which takes no square of memory: each is the best that is left.
Val orderByPicking(Val x, int64_t count) {
  Val isLeft = broadcast(scalarOf(Bool, true), x.sizes());
  Val lowest = constant(Tensor::lowest(x.dtype()));
  Vals picks;
  while (std::ssize(picks) < count) {
    Val best = reduce(Combiner::Max, select(isLeft, x, lowest), -1, true);
    Val wins = isLeft & (isFloat(x.dtype()) ? isNan(x) | equal(x, best) : equal(x, best));
    picks.push_back(expandAxes(argReduce(Combiner::Max, cast(wins, F32), -1), -1));
    isLeft = isLeft & notEqual(iota(x.size(-1)), picks.back());
  }
  return concat(picks, -1);
}

Vals ordered(Val x, int64_t count, bool descending) {
  constexpr int64_t kMostPicks = 128, kMostCounted = 32;
  bool picks =
      descending && count <= kMostPicks && x.shape().back() > std::max(kMostCounted, count);
  Val indices = picks ? orderByPicking(x, count) : orderByCounting(x, count, descending);
  return {gather(x, indices, -1, x.rank() - 1), indices};
}

} // namespace

Route routeMath(mlir::Operation *op) {
  if (dataTypeOf(op) == F32 && computes(op, {Binary::Pow, Binary::Atan2})) {
    Val x = op->getOperand(0), y = op->getOperand(1);
    return Verdict::replace(broadcast(computes(op, Binary::Pow) ? power(x, y) : angle(x, y),
                                      Val(op->getResult(0)).sizes()));
  }
  // These are the C library's, so the guards against XNNPACK's estimates are needless.
  if (dataTypeOf(op) == F32 && computes(op, {Unary::Exp, Unary::Log, Unary::Sqrt, Unary::Rsqrt}) &&
      Val(op->getOperand(0)).rank() <= kMostAxes)
    return Verdict::legal();
  if (auto best = dyn_cast<TopKOp>(op))
    return Verdict::replace(ordered(best.getInput(), Val(op->getResult(0)).shape().back(), true));
  if (auto sorting = dyn_cast<SortOp>(op)) {
    Val x = moveAxis(sorting.getInput(), sorting.getAxis(), -1);
    Vals results = ordered(x, x.shape().back(), sorting.getDescending());
    for (Val &result : results)
      result = moveAxis(result, -1, sorting.getAxis());
    return Verdict::replace(results);
  }
  if (auto count = dyn_cast<IotaOp>(op))
    return Verdict::replace(intsConstant(range(Val(count.getResult()).shape().front())));
  // STRIDED_SLICE takes only constant bounds.
  if (auto part = dyn_cast<SliceOp>(op);
      part && kernelFor(op) == Code::STRIDED_SLICE && !Val(part.getStarts()).constant())
    return Verdict::decompose();
  return std::nullopt;
}

} // namespace lathe::tflite::writer::micro
