#include "passes/legalize/types/Ratios.h"

#include "ir/analysis/Match.h"
#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "passes/legalize/types/ComputeInFloat32.h"

#include <numeric>

namespace lathe {
namespace {

using enum DType;
using Fit = Ratios::Fit;
using Ratio = Ratios::Ratio;
using MaybeRatio = std::optional<Ratio>;

/// An int64 is taken to leave its top bit free, so that two of them can be subtracted.
constexpr double kLongInteger = 0x1p62, kOverflow = 0x1p63;
constexpr double kExactInFloat64 = 0x1p53, kLargestDenominator = 0x1p30;

Val integer(double value) { return scalarOf(I64, static_cast<int64_t>(value)); }
Val either(Val a, Val b) { return a && b && a != b ? a | b : a ? a : b; }
bool isWhole(const Ratio &x) { return x.bottom.splat() == 1; }
bool overflows(const Ratio &x) { return x.topBound > kOverflow || x.bottomBound >= kOverflow; }
Val asFloat64(const Ratio &x) { return cast(x.top, F64) / cast(x.bottom, F64); }

bool isPowerOfTwo(std::optional<double> x) {
  int exponent = 0;
  return x && std::abs(std::frexp(*x, &exponent)) == 0.5;
}

/// The least denominator of a fraction to which `x` is the nearest float64, by continued fractions.
std::optional<int64_t> denominatorOf(double x) {
  long double rest = std::abs(x);
  for (double former = 0, now = 1; now <= kLargestDenominator;) {
    if (std::round(x * now) / now == x)
      return static_cast<int64_t>(now);
    rest = 1 / (rest - std::floor(rest));
    former = std::exchange(now, static_cast<double>(std::floor(rest)) * now + former);
  }
  return std::nullopt;
}

MaybeRatio fromConstant(Val x) {
  std::optional<double> splat = x.splat();
  Tensor values = splat ? Tensor::scalar(F64, *splat) : x.constant();
  if (!values)
    return {};
  int64_t common = 1;
  double peak = 0;
  for (double value : values.toVector<double>()) {
    std::optional<int64_t> own = denominatorOf(value);
    if (!own || (common = std::lcm(common, *own)) > int64_t{1} << 30)
      return {};
    peak = std::max(peak, std::abs(value));
  }
  auto bottom = static_cast<double>(common);
  if (peak * bottom > (common == 1 ? kLongInteger : kExactInFloat64 / 4))
    return {};
  return Ratio{broadcast(cast(round(constant(values) * bottom), I64), x.sizes()), integer(bottom),
               std::round(peak * bottom), bottom, isPowerOfTwo(bottom) ? Fit::Equal : Fit::Nearest};
}

MaybeRatio fromIntegers(Val x) {
  if (auto widened = x.getDefiningOp<CastOp>())
    if (Val narrow = widened.getInput();
        isInteger(narrow.dtype()) && holdsAllOf(x.dtype(), narrow.dtype()))
      x = narrow;
  if (!isInteger(x.dtype()) || x.dtype() == U64)
    return {};
  double bound = std::ldexp(1.0, static_cast<int>(bitWidth(x.dtype()) - isSigned(x.dtype())));
  return Ratio{cast(x, I64), integer(1), std::min(bound, kLongInteger)};
}

/// Brings all to one denominator. Returns a ratio with it and no numerator, that bounds them all.
Ratio align(MutableArrayRef<Ratio> all) {
  Ratio common = all.front();
  SmallVector<std::pair<Val, double>> factors(all.size(), {integer(1), 1});
  for (auto [place, x] : llvm::drop_begin(llvm::enumerate(all))) {
    std::pair<Val, double> ours{common.bottom, common.bottomBound}, theirs{x.bottom, x.bottomBound};
    if (x.bottom == common.bottom)
      continue;
    if (x.bottom.splat() && common.bottom.splat() && !overflows(common)) {
      auto shared =
          static_cast<double>(std::gcd(std::llround(ours.second), std::llround(theirs.second)));
      ours = {ours.first / integer(shared), ours.second / shared};
      theirs = {theirs.first / integer(shared), theirs.second / shared};
    }
    if (theirs.first.splat() != 1)
      for (auto &[factor, bound] : MutableArrayRef(factors).take_front(place))
        std::tie(factor, bound) = std::pair(factor * theirs.first, bound * theirs.second);
    factors[place] = ours;
    common.bottom = common.bottom * theirs.first;
    common.bottomBound *= theirs.second;
  }
  for (auto [x, factor] : llvm::zip(all, factors)) {
    x.top = x.top * factor.first;
    x.topBound *= factor.second;
    common.topBound = std::max(common.topBound, x.topBound);
    common.fit = std::max(common.fit, x.fit);
    common.isUndefined = either(common.isUndefined, x.isUndefined);
  }
  return common;
}

Ratio sum(Binary function, Ratio x, Ratio y) {
  std::array pair{x, y};
  Ratio z = align(pair);
  z.top = binary(function, pair[0].top, pair[1].top);
  z.topBound = pair[0].topBound + pair[1].topBound;
  if (z.fit != Fit::Equal)
    z.fit = std::min(x.fit, y.fit) == Fit::Equal ? std::max(z.fit, Fit::SameSide) : Fit::Loose;
  return z;
}

bool scalesExactly(const Ratio &x) { return x.fit == Fit::Equal && isPowerOfTwo(x.top.splat()); }

Ratio product(const Ratio &x, const Ratio &y) {
  Fit worse = std::max(x.fit, y.fit);
  return {x.top * y.top,
          x.bottom * y.bottom,
          x.topBound * y.topBound,
          x.bottomBound * y.bottomBound,
          worse == Fit::Equal || scalesExactly(x) || scalesExactly(y) ? worse : Fit::Loose,
          either(x.isUndefined, y.isUndefined)};
}

Ratio quotient(const Ratio &x, const Ratio &y) {
  std::array pair{x, y};
  Ratio z = align(pair);
  Val divisor = pair[1].top;
  if (std::optional<double> fixed = divisor.splat(); !fixed || *fixed == 0)
    z.isUndefined = either(z.isUndefined, equal(divisor, 0));
  if (!scalesExactly(y))
    z.fit = z.fit == Fit::Equal ? Fit::Nearest : Fit::Loose;
  z.top = pair[0].top * select(less(divisor, 0), scalarOf(I64, -1), 1);
  z.bottom = max(abs(divisor), 1);
  z.topBound = pair[0].topBound;
  z.bottomBound = std::max(pair[1].topBound, 1.0);
  return z;
}

/// Without a function, it rounds towards zero.
MaybeRatio rounded(const Ratio &x, std::optional<Unary> function) {
  if (x.fit == Fit::Loose || overflows(x))
    return {};
  if (isWhole(x))
    return x;
  Val down = floorDiv(x.top, x.bottom), below = floorMod(x.top, x.bottom), above = x.bottom - below;
  Val goesUp = notEqual(below, 0);
  if (!function)
    goesUp = goesUp & less(x.top, 0);
  if (function == Unary::Round || function == Unary::RoundAway)
    goesUp = select(equal(below, above),
                    function == Unary::Round ? equal(floorMod(down, 2), 1) : greater(x.top, 0),
                    greater(below, above));
  return Ratio{function == Unary::Floor ? down : down + cast(goesUp, I64),
               integer(1),
               std::ceil(x.topBound / x.bottom.splat().value_or(1)),
               1,
               Fit::Equal,
               x.isUndefined};
}

MaybeRatio ofUnary(Unary function, Ratio x) {
  using enum Unary;
  if (isRounding(function))
    return rounded(x, function);
  if (function == Square)
    return product(x, x);
  if (function != Neg && function != Abs)
    return {};
  x.top = unary(function, x.top);
  return x;
}

MaybeRatio ofBinary(Binary function, const Ratio &x, const Ratio &y) {
  using enum Binary;
  if (function == Add || function == Sub || function == SquaredDifference)
    return sum(function == Add ? Add : Sub, x, y);
  if (function == Mul)
    return product(x, y);
  if (function == Div || function == FloorDiv)
    return function == Div ? quotient(x, y) : rounded(quotient(x, y), Unary::Floor);
  std::array pair{x, y};
  Ratio z = align(pair);
  if ((function == FloorMod || function == Rem) && z.fit == Fit::Equal)
    z.isUndefined = quotient(x, y).isUndefined;
  else if (!llvm::is_contained({Min, Max, LooseMin, LooseMax}, function))
    return {};
  z.top = binary(function, pair[0].top, pair[1].top);
  return z;
}

MaybeRatio clamped(MaybeRatio x, ClampOp op) {
  for (auto [function, bound] : {std::pair(Binary::Max, op.getMin()), {Binary::Min, op.getMax()}})
    if (x && std::isfinite(bound)) {
      MaybeRatio limit = fromConstant(scalarOf(F64, bound));
      x = limit && !overflows(*x) ? ofBinary(function, *x, *limit) : MaybeRatio();
    }
  return x;
}

/// `exact`, or where that is undefined what `op` gives in float32, such as an infinity.
Val completed(mlir::Operation *op, Val exact, Val isUndefined) {
  if (!isUndefined)
    return exact;
  Vals operands(op->getOperands());
  for (Val &x : operands)
    x = x.dtype() == F64 ? cast(x, F32) : x;
  return select(isUndefined, cast(reemit(op, operands).front(), exact.dtype()), exact);
}

Val compared(BinaryOp op, const Ratio &x, const Ratio &y) {
  std::array pair{x, y};
  Ratio z = align(pair);
  if (z.fit == Fit::Loose || (z.fit == Fit::SameSide && std::min(x.fit, y.fit) != Fit::Equal))
    return {};
  Val a = pair[0].top, b = pair[1].top;
  if (z.topBound < kOverflow)
    return completed(op, binary(op.getFunction(), a, b), z.isUndefined);
  // A small difference is right though the products wrap, and float32 has the sign of a large one.
  Val rough = cast(x.top, F32) * cast(y.bottom, F32) - cast(y.top, F32) * cast(x.bottom, F32);
  return completed(op, binary(op.getFunction(), a - b, 0),
                   either(z.isUndefined, greater(abs(rough), kLongInteger)));
}

/// For an op that moves one tensor.
Ratio moved(mlir::Operation *op, Ratio x) {
  Vals operands(op->getOperands());
  Sizes sizes = operands.front().sizes();
  for (Val *part : {&x.top, &x.bottom, &x.isUndefined})
    if (*part && (part != &x.bottom || !part->splat())) {
      operands.front() = broadcast(*part, sizes);
      *part = reemit(op, operands).front();
    }
  x.bottom = x.bottom.splat() ? integer(x.bottomBound) : x.bottom;
  return x;
}

/// For an op that picks among its float64 operands or adds them up. Its `results` on numerators.
MaybeRatio ofNumerators(mlir::Operation *op, MutableArrayRef<Ratio> all, Vals &results) {
  auto combiner = llvm::TypeSwitch<mlir::Operation *, std::optional<Combiner>>(op)
                      .Case<ReduceOp, ScanOp>([](auto op) { return op.getCombiner(); })
                      .Default(std::nullopt);
  if (combiner ? combiner == Combiner::Prod : !onlyMovesElements(op) && !op->hasTrait<Orders>())
    return {};
  // Only a select keeps each numerator where its denominator is.
  bool isSelect = isa<SelectOp>(op);
  for (Ratio &x : all)
    if (x.bottom.splat() && x.bottomBound <= kExactInFloat64)
      x.bottom = integer(x.bottomBound);
    else if (!isSelect)
      return {};
  Ratio z = align(all);
  if (!isSelect && (z.isUndefined || overflows(z)))
    return {};
  Vals operands(op->getOperands());
  for (Val &x : operands)
    if (x.dtype() == F64)
      x = all.consume_front().top;
  Val x = operands.front();
  if (combiner == Combiner::Sum || combiner == Combiner::Mean) {
    z.topBound *= x.isStatic() ? static_cast<double>(elementCount(x.shape())) : 0x1p31;
    z.fit = z.fit == Fit::Equal ? z.fit : Fit::Loose;
  }
  if (combiner != Combiner::Mean) {
    results = reemit(op, operands);
    z.top = results.front();
    return z;
  }
  auto mean = llvm::cast<ReduceOp>(op);
  z.top = reduce(Combiner::Sum, x, mean.getAxes(), mean.getKeepAxes());
  Size count = x.count(mean.getAxes());
  return quotient(z, {count.val(I64), integer(1),
                      count.isStatic() ? static_cast<double>(count.value()) : 0x1p31});
}

} // namespace

bool hasLargeOffset(mlir::Operation *op) {
  using enum Binary;
  if (!computes(op, {Add, Sub, SquaredDifference}))
    return false;
  auto isLarge = [](double offset) { return std::isfinite(offset) && std::abs(offset) > 0x1p16; };
  return llvm::any_of(op->getOperands(), [&](Val x) {
    return x.splat() ? isLarge(*x.splat())
                     : x.constant() && llvm::any_of(x.constant().toVector<double>(), isLarge);
  });
}

bool mayCancel(mlir::Operation *op) {
  if (auto norm = dyn_cast<NormOp>(op))
    return norm.getCentered();
  if (llvm::any_of(op->getOperands(), [](Val x) { return x.splat() || x.constant(); }))
    return hasLargeOffset(op);
  return computes(op, {Binary::Sub, Binary::SquaredDifference});
}

Replacement Ratios::replace(mlir::Operation *op, bool needsAllDigits) {
  auto remember = [&](Val value, Ratio ratio) {
    // Float64 rounds the longest integers, and so do two casts.
    if (isWhole(ratio) && ratio.topBound > kExactInFloat64)
      ratio.top = cast(cast(ratio.top, F64), I64);
    known[value] = ratio;
  };
  auto conversion = dyn_cast<CastOp>(op);
  if (conversion && conversion.getTo() == F64)
    if (MaybeRatio x = fromIntegers(conversion.getInput()))
      remember(conversion.getResult(), *x);
  if (!isa<Computation>(op) ||
      llvm::none_of(op->getOperands(), [&](mlir::Value x) { return known.contains(x); }))
    return {};
  SmallVector<Ratio, 2> all;
  for (Val x : op->getOperands()) {
    if (x.dtype() != F64)
      continue;
    MaybeRatio ratio = known.contains(x) ? known.at(x) : fromConstant(x);
    if (!ratio)
      return {};
    all.push_back(*ratio);
  }

  auto pair = dyn_cast<BinaryOp>(op);
  if (pair && isComparison(pair.getFunction()))
    return compared(pair, all[0], all[1]);
  Vals results(op->getResults());
  MaybeRatio z;
  if (conversion)
    z = isInteger(conversion.getTo()) ? rounded(all[0], std::nullopt) : MaybeRatio();
  else if (auto single = dyn_cast<UnaryOp>(op))
    z = ofUnary(single.getFunction(), all[0]);
  else if (auto bounds = dyn_cast<ClampOp>(op))
    z = clamped(all[0], bounds);
  else if (pair)
    z = ofBinary(pair.getFunction(), all[0], all[1]);
  else if (op->hasTrait<MovesElements>() && all.size() == 1)
    z = moved(op, all[0]);
  else
    z = ofNumerators(op, all, results);
  if (!z || overflows(*z))
    return {};

  Val old = op->getResult(0);
  if (isa<ArgReduceOp>(op))
    return results;
  if (conversion)
    return completed(op, cast(z->top, old.dtype()), z->isUndefined);
  if (computes(op, Binary::SquaredDifference))
    return completed(op, square(asFloat64(*z)), z->isUndefined);
  // The rest is as good in float32, and only a later op may want its ratio.
  if (onlyMovesElements(op) ||
      !(needsAllDigits || isWhole(*z) || mayCancel(op) || isDiscontinuous(op))) {
    remember(old, *z);
    return {};
  }
  results.front() = completed(op, asFloat64(*z), z->isUndefined);
  remember(results.front(), *z);
  return results;
}

} // namespace lathe
