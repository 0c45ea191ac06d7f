// A `Val` here holds bits, unless it is said to be an integer. Exponents stay where the bits have
// them, so that adding one to a magnitude scales it. Casts between int64 and float64 do the
// shifting and the rounding.
#include "passes/legalize/types/Float64Bits.h"

#include "ir/analysis/Match.h"
#include "ir/analysis/Work.h"
#include "ir/build/Build.h"
#include "ir/dialect/Ops.h"
#include "passes/legalize/types/ComputeInFloat32.h"

#include <numbers>

namespace lathe {
namespace {

using enum DType;

constexpr int64_t kDoubling = int64_t{1} << 52;
constexpr auto kInfiniteBits = std::bit_cast<int64_t>(kInfinity);
/// The bits of 2 to the power of `exponent`.
constexpr int64_t power(int64_t exponent) { return (1023 + exponent) * kDoubling; }
/// No product or quotient of numbers between these leaves the range of float64.
constexpr int64_t kTiny = power(-400), kHuge = power(400);

Val bitsOf(Val number) { return bitcast(cast(number, F64), I64); }
Val bitsOf(double number) { return scalarOf(I64, std::bit_cast<int64_t>(number)); }
Val truncated(Val x) { return cast(bitcast(x, F64), I64); }
Val rough(Val x) { return cast(bitcast(x, F64), F32); }

Val negated(Val x) { return x + INT64_MIN; }
Val negatedWhere(Val condition, Val x) { return select(condition, negated(x), x); }
Val magnitude(Val x) { return negatedWhere(less(x, 0), x); }
Val exponentOf(Val size) { return size - floorMod(size, kDoubling); }
/// An integer of 53 bits.
Val digitsOf(Val size) { return floorMod(size, kDoubling) + kDoubling; }
Val scaled(Val size, Val shift) { return select(equal(size, 0), 0, max(size + shift, 1)); }

/// Twice `integer`, and odd where something was cut off it, which is all that rounding must know.
Val withRest(Val integer, Val isInexact) { return integer * 2 + cast(isInexact, I64); }

/// The integer for twice the scaled `x`.
Val toFixed(Val x, Val shift) {
  Val size = scaled(magnitude(x), shift), whole = truncated(size);
  Val integer = withRest(whole, notEqual(bitsOf(whole), size));
  return select(less(x, 0), -integer, integer);
}

Val fromFixed(Val integer, Val shift) {
  return negatedWhere(less(integer, 0), scaled(bitsOf(abs(integer)), -shift - kDoubling));
}

/// An integer that is in the order of `x`, with one value for both zeros, and NaN beyond infinity.
/// It is its own inverse.
Val ordered(Val x) { return select(less(x, 0), INT64_MIN - x, x); }

/// The same, with NaN at the end that wins.
Val keyOf(Val x, bool leastWins = false) {
  return select(greater(magnitude(x), kInfiniteBits), leastWins ? -INT64_MAX : INT64_MAX,
                ordered(x));
}

Val plus(Val x, Val y) {
  Val peak = max(magnitude(x), magnitude(y)), shift = power(59) - exponentOf(peak);
  return select(greater(peak, kHuge), bitsOf(rough(x) + rough(y)),
                fromFixed(toFixed(x, shift) + toFixed(y, shift), shift));
}

/// `add` sums integers or floats along `axes`, and keeps those. The order of a sum is open, and so
/// are its last bits.
Val summed(Val x, IntsRef axes, function_ref<Val(Val)> add) {
  Val peak = max(reduce(Combiner::Max, magnitude(x), axes, true), 0);
  Val count = bitsOf(x.count(axes).val(I64));
  Val shift = power(59) - exponentOf(peak) + (power(0) - exponentOf(max(count, power(0))));
  return select(greater(peak, kHuge), bitsOf(add(rough(x))),
                fromFixed(add(toFixed(x, shift)), shift));
}

Val productOfSizes(Val x, Val y) {
  auto split = [](Val integer, int bits) {
    return std::pair(shiftRight(integer, bits), floorMod(integer, int64_t{1} << bits));
  };
  auto [xHigh, xLow] = split(digitsOf(x), 26);
  auto [yHigh, yLow] = split(digitsOf(y), 26);
  auto [carry, last] = split(xLow * yLow, 26);
  auto [middle, rest] = split(xHigh * yLow + xLow * yHigh + carry, 18);
  return bitsOf(withRest(xHigh * yHigh * 256 + middle, notEqual(rest + last, 0))) +
         (exponentOf(x) - power(0)) + (exponentOf(y) - power(61));
}

/// Long division. A step's estimate is a few units off, so its remainder is right though it wraps.
Val quotientOfSizes(Val x, Val y) {
  constexpr int64_t kStep = 1 << 26, kLastStep = 1 << 5;
  Val rest = digitsOf(x), divisor = digitsOf(y), head = shiftRight(divisor, 26);
  Val quotient = scalarOf(I64, 0);
  for (int step = 0; step < 2; ++step) {
    Val part = floorDiv(rest, head);
    quotient = quotient * kStep + part;
    rest = rest * kStep - part * divisor;
  }
  rest = rest * kLastStep;
  quotient = quotient * kLastStep + floorDiv(rest, divisor);
  return bitsOf(withRest(quotient, notEqual(floorMod(rest, divisor), 0))) +
         (exponentOf(x) - exponentOf(y) - 58 * kDoubling);
}

/// For quotients up to 2^140, which is past all that float32 holds.
Val remainderOfSizes(Val x, Val y) {
  constexpr int64_t kStep = 10 * kDoubling;
  Val gap = exponentOf(x) - exponentOf(y), divisor = digitsOf(y);
  Val rest = floorMod(digitsOf(x) * truncated(floorMod(gap, kStep) + power(0)), divisor);
  for (int64_t step = 1; step < 14; ++step)
    rest = select(less(gap, step * kStep), rest, floorMod(rest * 1024, divisor));
  return select(less(x, y), x, scaled(bitsOf(rest), exponentOf(y) - power(52)));
}

/// For Mul, Div and Rem. Float32 knows what to make of zeros, infinities and NaN.
Val bySizes(Binary function, Val x, Val y) {
  Val a = magnitude(x), b = magnitude(y);
  Val exact =
      function == Binary::Rem
          ? negatedWhere(less(x, 0), remainderOfSizes(a, b))
          : negatedWhere(less(x, 0) ^ less(y, 0),
                         function == Binary::Mul ? productOfSizes(a, b) : quotientOfSizes(a, b));
  return select(less(min(a, b), kTiny) | greater(max(a, b), kHuge),
                bitsOf(binary(function, rough(x), rough(y))), exact);
}

Val rounded(Unary function, Val x) {
  Val quarters = toFixed(x, scalarOf(I64, kDoubling));
  if (function == Unary::Ceil)
    quarters = quarters + 3;
  else if (function == Unary::Round)
    quarters = quarters + 1 + floorMod(shiftRight(quarters, 2), 2);
  else if (function == Unary::RoundAway)
    quarters = quarters + 1 + cast(greater(quarters, 0), I64);
  return select(less(magnitude(x), power(52)), bitsOf(shiftRight(quarters, 2)), x);
}

Val ofUnary(Unary function, Val x) {
  using enum Unary;
  if (isRounding(function))
    return rounded(function, x);
  if (function == Square)
    return bySizes(Binary::Mul, x, x);
  return function == Neg ? negated(x) : function == Abs ? magnitude(x) : Val();
}

Val ofBinary(Binary function, Val x, Val y) {
  using enum Binary;
  switch (function) {
  case Add:
    return plus(x, y);
  case Sub:
    return plus(x, negated(y));
  case SquaredDifference:
    return ofUnary(Unary::Square, plus(x, negated(y)));
  case Mul:
  case Div:
  case Rem:
    return bySizes(function, x, y);
  case FloorDiv:
    return rounded(Unary::Floor, bySizes(Div, x, y));
  case FloorMod: {
    Val rest = bySizes(Rem, x, y);
    return select(notEqual(magnitude(rest), 0) & (less(x, 0) ^ less(y, 0)), plus(rest, y), rest);
  }
  case Min:
  case LooseMin:
    return select(less(keyOf(y, true), keyOf(x, true)), y, x);
  case Max:
  case LooseMax:
    return select(less(keyOf(x), keyOf(y)), y, x);
  default:
    return {};
  }
}

Val clamped(Val x, ClampOp op) {
  for (auto [function, bound] : {std::pair(Binary::Max, op.getMin()), {Binary::Min, op.getMax()}})
    x = std::isfinite(bound) ? ofBinary(function, x, bitsOf(bound)) : x;
  return x;
}

Val total(Val x, IntsRef axes) {
  return summed(x, axes, [&](Val terms) { return reduce(Combiner::Sum, terms, axes, true); });
}

/// The product of [..., m, k] and [..., n, k], with all terms spelled out.
Val multiplied(Val x, Val y) {
  Val terms = bySizes(Binary::Mul, expandAxes(x, {-2}), expandAxes(y, {-3}));
  return squeeze(total(terms, terms.rank() - 1), {-1});
}

Val reduced(Val x, ReduceOp op) {
  Combiner combiner = op.getCombiner();
  IntsRef axes = op.getAxes();
  if (combiner == Combiner::Max || combiner == Combiner::Min)
    return ordered(reduce(combiner, keyOf(x, combiner == Combiner::Min), axes, op.getKeepAxes()));
  if (combiner == Combiner::Prod)
    return {};
  Val y = total(x, axes);
  if (combiner == Combiner::Mean)
    y = bySizes(Binary::Div, y, bitsOf(x.count(axes).val(I64)));
  return op.getKeepAxes() ? y : squeeze(y, axes);
}

Val tested(mlir::Operation *op, ArrayRef<Val> operands) {
  auto beyond = [&](Binary test, Val x) { return binary(test, magnitude(x), kInfiniteBits); };
  if (auto test = dyn_cast<UnaryOp>(op))
    return beyond(test.getFunction() == Unary::IsNan   ? Binary::Greater
                  : test.getFunction() == Unary::IsInf ? Binary::Equal
                                                       : Binary::Less,
                  operands[0]);
  Val hasNan = beyond(Binary::Greater, operands[0]) | beyond(Binary::Greater, operands[1]);
  Val x = ordered(operands[0]), y = ordered(operands[1]);
  Binary function = llvm::cast<BinaryOp>(op).getFunction();
  return function == Binary::NotEqual ? notEqual(x, y) | hasNan : binary(function, x, y) & ~hasNan;
}

bool isTest(mlir::Operation *op) {
  return isa<UnaryOp, BinaryOp>(op) && Val(op->getOperand(0)).dtype() == F64 &&
         Val(op->getResult(0)).dtype() == Bool;
}

Replacement computed(mlir::Operation *op, Vals operands) {
  Val x = operands.front();
  if (isTest(op))
    return tested(op, operands);
  constexpr double kMostTerms = 1 << 16;
  if (multiplicationsOf(op) > kMostTerms)
    return {};
  if (onlyMovesElements(op))
    return reemit(op, operands);
  return llvm::TypeSwitch<mlir::Operation *, Replacement>(op)
      .Case([&](CastOp op) { return cast(bitcast(x, F64), op.getTo()); })
      .Case([&](UnaryOp op) { return ofUnary(op.getFunction(), x); })
      .Case([&](BinaryOp op) { return ofBinary(op.getFunction(), x, operands[1]); })
      .Case([&](ClampOp op) { return clamped(x, op); })
      .Case([&](ReduceOp op) { return reduced(x, op); })
      .Case([&](MatMulOp op) {
        return multiplied(op.getTransposeLhs() ? moveAxis(x, -1, -2) : x,
                          op.getTransposeRhs() ? operands[1] : moveAxis(operands[1], -1, -2));
      })
      .Case([&](DenseOp op) {
        Val y = squeeze(multiplied(expandAxes(x, {-2}), operands[1]), {-2});
        return op.getBias() ? plus(y, operands[2]) : y;
      })
      .Case([&](ScanOp op) {
        auto add = [&](Val terms) { return reemit(op, terms).front(); };
        return op.getCombiner() == Combiner::Sum ? summed(x, op.getAxis(), add) : Val();
      })
      .Case([&](ArgReduceOp op) { return reemit(op, keyOf(x, op.getCombiner() == Combiner::Min)); })
      .Case<SortOp, TopKOp>([&](auto op) {
        operands.front() = keyOf(x);
        Vals results = reemit(op, operands);
        results.front() = ordered(results.front());
        return results;
      })
      .Default(Replacement());
}

} // namespace

Val testedByBits(mlir::Operation *op) {
  if (!isTest(op))
    return {};
  return tested(op, llvm::map_to_vector(op->getOperands(), [](Val x) { return bitcast(x, I64); }));
}

bool isPeriodic(mlir::Operation *op) { return computes(op, {Unary::Sin, Unary::Cos, Unary::Tan}); }

Replacement Float64Bits::replace(mlir::Operation *op) {
  if (hasFailedInFlow)
    return {};
  // Within one turn, float32 will do.
  if (isPeriodic(op)) {
    Replacement angle = Val(op->getOperand(0)).dtype() == F64 ? operandsOf(op, 0) : Replacement();
    if (!angle)
      return {};
    Val reducedAngle = bySizes(Binary::Rem, angle->front(), bitsOf(2 * std::numbers::pi));
    return cast(reemit(op, rough(reducedAngle)).front(), F64);
  }
  Replacement results = resultsOf(op, 0);
  if (results)
    for (auto [y, old] : llvm::zip(*results, Vals(op->getResults())))
      y = old.dtype() == F64 ? bitcast(y, F64) : y;
  return results;
}

void Float64Bits::noteStandIn(Val near, Val original) {
  if (near.dtype() == F64 && !near.getDefiningOp<CastOp>() &&
      !llvm::is_contained(original.getDefiningOp()->getOperands(), near))
    originals[near] = original;
}

Val Float64Bits::valueOf(Val x, int depth) {
  constexpr int kLongestChain = 64;
  mlir::Value source = originals.lookup_or(x, x);
  if (auto argument = dyn_cast<mlir::BlockArgument>(source))
    if (auto loop = dyn_cast<WhileOp>(argument.getOwner()->getParentOp()))
      source = loop->getResult(argument.getArgNumber());
  auto result = dyn_cast<mlir::OpResult>(source);
  if (!result || depth == kLongestChain)
    return {};
  mlir::Operation *op = result.getOwner();
  if (isa<ConstantOp, CastOp, BitcastOp>(op))
    return bitcast(x, I64);
  if (isa<WhileOp, IfOp>(op))
    return carryExactly(result, depth + 1) ? bitcast(x, I64) : Val();
  Replacement results = resultsOf(op, depth + 1);
  return results ? (*results)[result.getResultNumber()] : Val();
}

bool Float64Bits::carryExactly(mlir::OpResult result, int depth) {
  // A loop's step reads what it carries, which is taken to be exact until that proves wrong.
  if (!carried.insert(result).second)
    return true;
  SmallVector<mlir::Operation *, 2> givers = {
      result.getOwner()->getRegion(1).front().getTerminator(),
      isa<WhileOp>(result.getOwner()) ? result.getOwner()
                                      : result.getOwner()->getRegion(0).front().getTerminator()};
  for (mlir::Operation *giver : givers) {
    Emitter before(giver);
    mlir::OpOperand &given = giver->getOpOperand(result.getResultNumber());
    Val exact = valueOf(given.get(), depth);
    hasFailedInFlow |= !exact;
    if (!exact)
      return false;
    given.set(bitcast(exact, F64));
  }
  return true;
}

Replacement Float64Bits::operandsOf(mlir::Operation *op, int depth) {
  Emitter before(op);
  Vals operands(op->getOperands());
  for (Val &x : operands) {
    x = x.dtype() == F64 ? valueOf(x, depth) : x;
    if (!x || isComplex(x.dtype()))
      return {};
  }
  return operands;
}

Replacement Float64Bits::resultsOf(mlir::Operation *op, int depth) {
  if (!known.contains(op)) {
    Replacement operands = isa<Computation>(op) ? operandsOf(op, depth) : Replacement();
    Emitter before(op);
    known[op] = operands ? computed(op, *operands) : Replacement();
  }
  return known.at(op);
}

} // namespace lathe
