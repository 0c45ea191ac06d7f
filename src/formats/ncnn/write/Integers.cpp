// ncnn holds integers in floats, which do not wrap, and which round past 2^24.
#include "formats/ncnn/write/Prepare.h"
#include "formats/ncnn/write/Routes.h"
#include "formats/ncnn/write/Rulers.h"
#include "formulas/Spoiling.h"
#include "ir/analysis/Match.h"
#include "ir/analysis/Work.h"
#include "support/Names.h"
#include "llvm/ADT/BitVector.h"

#include <bit>

namespace lathe::ncnn {

static bool isAllowed(mlir::Operation *op) {
  bool allowed = op->getParentOfType<mlir::ModuleOp>()->hasAttr(kAllowsNarrowing);
  if (allowed)
    assume(op, "integers stay within 2^24, as ncnn computes them in floats");
  return allowed;
}

namespace {

Val floats(Val x) { return cast(x, DType::F32); }

double lowestOf(DType dtype) { return Tensor::lowest(dtype).toVector<double>().front(); }

/// The quotient of the magnitudes, and what is left. Their product is no larger than the dividend,
/// and so is exact. A divisor of 0 leaves all.
class LongDivision {
public:
  LongDivision(BinaryOp op, const Range &dividend, const Range &divisor)
      : a(dividend), b(divisor), x(floats(op.getLhs())), y(floats(op.getRhs())),
        dtype(Val(op.getLhs()).dtype()),
        floors(computes(op, {Binary::FloorDiv, Binary::FloorMod}) && (a.low < 0 || b.low < 0)) {
    Val whole = a.low >= 0 ? x : abs(x), part = b.low >= 0 ? y : abs(y);
    times = floor(whole / (b.mayBeZero() ? looseMax(part, 1) : part));
    // A quotient just short of a whole number may round to it.
    if (a.peak() > kLargestExact / 4)
      times = relu(times - floats(less(whole, times * part)));
    rest = whole - times * part;
    if (a.low < 0) {
      times = times * sign(x);
      rest = rest * sign(x);
    }
    times = b.low < 0 ? times * sign(y) : times;
  }

  /// That by zero has all its bits set. The one that overflows is left to wrap from int32.
  Val quotient() const {
    DType wide = byteWidth(dtype) < 4 ? DType::I32 : dtype;
    Val whole = cast(floors ? times - hasWrongSign() : times, wide);
    return cast(b.mayBeZero() ? select(equal(y, 0), ~scalarOf(wide, 0), whole) : whole, dtype);
  }

  Val remainder() const {
    double most = b.mayBeZero() ? a.peak() : std::min(b.peak() - 1, a.peak());
    double low = a.low < 0 ? -most : 0, high = a.high > 0 ? most : 0;
    if (floors) {
      low = std::min(b.low + 1, b.mayBeZero() ? low : 0);
      high = std::max(b.high - 1, b.mayBeZero() ? high : 0);
    }
    // The clamp tells later ops the range.
    return cast(clamp(floors ? rest + hasWrongSign() * y : rest, low, high), dtype);
  }

private:
  Val hasWrongSign() const { return floats(less(rest * y, 0)); }

  Range a, b;
  Val x, y, times, rest;
  DType dtype;
  bool floors;
};

Val shiftedRight(Val x, Val amount) {
  int64_t bits = bitWidth(x.dtype());
  SmallVector<float> factors;
  for (int64_t shift = -1; shift <= bits; ++shift)
    factors.push_back(std::ldexp(1.0F, static_cast<int>(shift < 0 ? -bits : -shift)));
  Val place = cast(clamp(floats(amount), -1, static_cast<double>(bits)) + 1, DType::I32);
  return cast(floor(floats(x) * gather(constant(Tensor::of<float>(factors)), place)), x.dtype());
}

/// The bits lie along a new axis. In two's complement, the last has a negative weight.
Val bitwise(BinaryOp op, const Range &a, const Range &b) {
  double high = std::max(a.high, b.high), low = std::min(a.low, b.low);
  int64_t count = std::bit_width(static_cast<uint64_t>(std::max({high, -1 - low, 1.0})));
  SmallVector<float> weights;
  for (int64_t bit : range(count + (low < 0)))
    weights.push_back(std::ldexp(1.0F, static_cast<int>(bit)));
  Val factors = 1 / constant(Tensor::of<float>(weights));
  auto bitsOf = [&](Val x) {
    Val rest = floor(expandAxes(floats(x), -1) * factors);
    return rest - floor(rest * 0.5) * 2;
  };
  Val x = bitsOf(op.getLhs()), y = bitsOf(op.getRhs());
  Val bits = op.getFunction() == Binary::And  ? x * y
             : op.getFunction() == Binary::Or ? looseMax(x, y)
                                              : abs(x - y);
  weights.back() *= low < 0 ? -1 : 1;
  Val sum = reduce(Combiner::Sum, bits * constant(Tensor::of<float>(weights)), -1);
  double limit = std::ldexp(1.0, static_cast<int>(count));
  return cast(clamp(sum, low < 0 ? -limit : 0, limit - 1), Val(op.getLhs()).dtype());
}

/// An op on a narrow type is done in int32, and the cast back takes a remainder.
Verdict judgeWrapping(mlir::Operation *op) {
  Val x = op->getOperand(0);
  DType dtype = Val(op->getResult(0)).dtype();
  if (byteWidth(dtype) >= 4)
    return Verdict::refuse("ncnn computes in floats, which do not wrap");
  if (!isa<CastOp>(op))
    return Verdict::computeAs(dtype, DType::I32);
  auto lowest = static_cast<int64_t>(lowestOf(dtype));
  x = cast(x, holdsAllOf(DType::I32, x.dtype()) ? DType::I32 : DType::I64);
  return Verdict::replace(cast(floorMod(x - lowest, 1 << bitWidth(dtype)) + lowest, dtype));
}

/// Whether `y` is the x + n of select(x < 0, x + n, x), which counts an index from the end.
bool countsFromEnd(Val y) {
  BinaryOp sum = definedBy(y, Binary::Add);
  auto choice = onlyUser<SelectOp>(y);
  BinaryOp test = sum && choice ? definedBy(choice->getOperand(0), Binary::Less) : nullptr;
  return test && y == choice->getOperand(1) && test.getLhs() == sum.getLhs() &&
         Val(test.getRhs()).splat() == 0 && Val(sum.getRhs()).splat() >= 0;
}

bool mayOverflow(Val y, Ranges &ranges) {
  using enum Binary;
  mlir::Operation *op = y.getDefiningOp();
  if ((y.dtype() != DType::I32 && y.dtype() != DType::I64) || llvm::is_contained(y.shape(), 0))
    return false;
  std::optional<Combiner> combiner = combinerOf(op);
  if (auto sums = dyn_cast<ScatterOp>(op); sums && combiner == Combiner::Sum) {
    Val updates = sums.getUpdates();
    double count =
        updates.isStatic() ? static_cast<double>(elementCount(updates.shape())) : kLargestExact;
    return ranges.of(sums.getInput()).peak() + count * ranges.of(updates).peak() >=
           -lowestOf(y.dtype());
  }
  bool grows = computes(op, {Add, Sub, Mul, Div, FloorDiv, Pow, ShiftLeft}) ||
               computes(op, {Unary::Neg, Unary::Abs, Unary::Square}) || isa<CastOp>(op) ||
               combiner == Combiner::Sum || combiner == Combiner::Prod || multiplicationsOf(op) > 0;
  return grows && !isSize(y) && !countsFromEnd(y) && ranges.of(y).mayWrap;
}

} // namespace

void guardOverflows(Function function) {
  Ranges ranges;
  for (Val x : function.getArguments())
    if (x.dtype() == DType::I64)
      ranges.limit(x, {INT32_MIN, INT32_MAX});
  // For each tensor, the results before it that may overflow.
  llvm::DenseMap<mlir::Value, llvm::BitVector> risks;
  Vals risky;
  for (mlir::Operation &op : function.front())
    for (Val y : op.getResults()) {
      llvm::BitVector own;
      for (Val x : isa<ShapeOp>(op) ? Vals() : Vals(op.getOperands()))
        own |= risks.lookup(x);
      if (mayOverflow(y, ranges) && !isAllowed(&op)) {
        risky.push_back(y);
        own.resize(risky.size());
        own.set(risky.size() - 1);
      }
      risks[y] = own;
    }
  mlir::Operation &end = function.front().back();
  Emitter before(&end);
  auto overflows = llvm::map_to_vector(risky, [](Val y) {
    // The float may have been rounded down on its way.
    double limit = -lowestOf(y.dtype()) * (1 - 0x1p-16);
    return reduce(Combiner::Max, greater(abs(floats(y)), limit), range(y.rank()));
  });
  for (auto [port, output] : llvm::zip(outputsOf(function), end.getOpOperands())) {
    Val any;
    for (unsigned place : risks[output.get()].set_bits())
      any = any ? any | overflows[place] : overflows[place];
    if (!any)
      continue;
    LATHE_REQUIRE(
        port.spec.dtype != DType::Bool,
        "the output {0} depends on integers that may overflow, which ncnn's floats do not, "
        "and a bool could not show that\n"
        "note: cast it to a float, or if yours stay within 2^24, pass --allow-narrowing",
        quoted(port.name));
    assume(
        function,
        "no int32 or int64 overflows; if one does, the outputs are NaN, or an integer's extreme");
    output.set(spoiled(output.get(), any, port.name));
  }
}

std::optional<Verdict> judgeDigits(BinaryOp op, Ranges &ranges) {
  using enum Binary;
  if (!computes(op, {Div, FloorDiv, Rem, FloorMod, ShiftRight, And, Or, Xor}))
    return std::nullopt;
  Val x = op.getLhs(), y = op.getRhs();
  Range a = ranges.of(x), b = ranges.of(y);
  bool isBitwise = computes(op, {And, Or, Xor}), shifts = computes(op, ShiftRight);
  bool isTooLarge = isBitwise ? std::max(a.peak(), b.peak()) > kLargestExact
                              : a.mayBeRounded || (b.mayBeRounded && !shifts);
  if (isTooLarge && !isAllowed(op))
    return Verdict::refuse(kRoundsIntegers.str());
  if (shifts)
    return Verdict::replace(shiftedRight(x, y));
  if (!isBitwise) {
    LongDivision division(op, a, b);
    return Verdict::replace(computes(op, {Div, FloorDiv}) ? division.quotient()
                                                          : division.remainder());
  }
  for (Range *range : {&a, &b})
    *range = {std::max(range->low, -kLargestExact), std::min(range->high, kLargestExact - 1)};
  return Verdict::replace(bitwise(op, a, b));
}

Verdict judgeIntegers(mlir::Operation *op, Ranges &ranges) {
  Val y = op->getResult(0);
  if (ranges.of(y).mayWrap && y.dtype() != DType::I32 && y.dtype() != DType::I64)
    return judgeWrapping(op);
  auto binary = dyn_cast<BinaryOp>(op);
  if (!binary)
    return Verdict::legal();
  using enum Binary;
  Binary function = binary.getFunction();
  Range a = ranges.of(binary.getLhs()), b = ranges.of(binary.getRhs());
  // An index is in range, and so are the terms of a row's number.
  if (function == Add && reaches(y, llvm::IsaPred<GatherOp, GatherNdOp>))
    return Verdict::legal();
  // A rounded number is still past any that is not, and a float that is made of it is as good.
  // But 2^24 + 1 is rounded to 2^24, which a constant or a table may hold.
  auto holdsTheLimit = [&](Val x) {
    auto lookup = x.getDefiningOp<GatherOp>();
    return (lookup ? Val(lookup->getOperand(0)) : x).constant() &&
           ranges.of(x).peak() == kLargestExact;
  };
  double safe = kLargestExact - llvm::any_of(op->getOperands(), holdsTheLimit);
  bool cancels =
      function == Add
          ? std::max(std::min(a.high, -b.low), std::min(-a.low, b.high)) > safe
          : (function == Sub || isComparison(function)) && std::min(a.peak(), b.peak()) > safe;
  bool losesAll = cancels && (a.mayBeRounded || b.mayBeRounded);
  return losesAll && !isAllowed(op) ? Verdict::refuse(kRoundsIntegers.str()) : Verdict::legal();
}

void judgeIntegerOutputs(Function function, Ranges &ranges, Unsupported &unsupported) {
  mlir::Operation &end = function.front().back();
  for (auto [port, y] : llvm::zip(outputsOf(function), end.getOperands()))
    if (ranges.of(y).mayBeRounded && !isAllowed(&end))
      unsupported.add({"output", port.name, typeText(port.spec), kRoundsIntegers.str()});
}

} // namespace lathe::ncnn
