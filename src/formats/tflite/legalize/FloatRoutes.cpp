// Where LiteRT's kernels treat NaN, zero, axes or a conversion differently from the dialect.
#include "formats/tflite/legalize/Routes.h"
#include "passes/legalize/Decisions.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;

Val beforeMoves(Val x) {
  while (x.getDefiningOp<ReshapeOp>() || x.getDefiningOp<TransposeOp>())
    x = x.getDefiningOp()->getOperand(0);
  return x;
}

/// Whether `x` was made of integers, and so is finite.
bool comesFromIntegers(Val x) {
  x = beforeMoves(x);
  auto conversion = x.getDefiningOp<CastOp>();
  return conversion ? classOf(dataTypeOf(conversion)) < kFloat : !!x.getDefiningOp<DequantizeOp>();
}

/// Whether `x` may hold a NaN that has to be kept. One that went through a clamp need not be.
bool mayBeNan(Val x) {
  return !comesFromIntegers(x) && !beforeMoves(x).getDefiningOp<ClampOp>() &&
         !isConstantWhere(beforeMoves(x), [](double value) { return !std::isnan(value); });
}

Route routeReduce(ReduceOp op) {
  Val x = op.getInput();
  // XNNPACK multiplies a sum by the reciprocal of the count. The signs keep that of LiteRT 2.1 from
  // taking the quotient for a mean again.
  if (op.getCombiner() == Combiner::Mean && reachesDecision(op.getResult()))
    return Verdict::replace(-reduce(Combiner::Sum, x, op.getAxes(), op.getKeepAxes()) /
                            -x.count(op.getAxes()).val(F32));
  bool isMax = op.getCombiner() == Combiner::Max;
  if ((!isMax && op.getCombiner() != Combiner::Min) || !mayBeNan(x))
    return std::nullopt;
  // Without options the kernel drops the axes.
  Val loose = builtin(isMax ? Code::REDUCE_MAX : Code::REDUCE_MIN, {x, intsConstant(op.getAxes())},
                      Spec(F32, pick(x.dims(), otherAxes(op.getAxes(), x.rank()))))[0];
  Val strict = select(reduce(Combiner::Max, isNan(x), op.getAxes()), std::nan(""), loose);
  return Verdict::replace(op.getKeepAxes() ? expandAxes(strict, op.getAxes()) : strict);
}

/// Whether `x` is a square, or a sum or a mean of squares.
bool isMadeOfSquares(Val x) {
  while (llvm::isa_and_present<ReduceOp, ReshapeOp>(x.getDefiningOp()))
    x = x.getDefiningOp()->getOperand(0);
  BinaryOp product = definedBy(x, Binary::Mul);
  return definedBy(x, Unary::Square) || definedBy(x, Binary::SquaredDifference) ||
         (product && product.getLhs() == product.getRhs());
}

/// XNNPACK's RSQRT gives NaN for 0, so it serves only where a positive constant keeps 0 away.
bool isKeptFromZero(Val x) {
  if (x.getDefiningOp<DequantizeOp>())
    return true;
  auto op = x.getDefiningOp<BinaryOp>();
  auto keepsAbove = [&](Val bound, Val other) {
    return isConstantWhere(bound, [](double value) { return value > 0; }) &&
           (op.getFunction() == Binary::LooseMax ||
            (op.getFunction() == Binary::Add && isMadeOfSquares(other)));
  };
  return op && (keepsAbove(op.getLhs(), op.getRhs()) || keepsAbove(op.getRhs(), op.getLhs()));
}

Route routeUnary(UnaryOp op) {
  Val x = op.getInput();
  if (op.getFunction() == Unary::Rsqrt && (!isKeptFromZero(x) || reachesDecision(op.getResult())))
    return Verdict::decompose();
  // XNNPACK only estimates a root. POW is the C library's, which has an infinity for that of -inf.
  if (op.getFunction() == Unary::Sqrt && reachesDecision(op.getResult()))
    return Verdict::replace(
        pointwiseBuiltin(Code::POW, {select(less(x, 0), -1, x), scalarOf(F32, 0.5)}, F32));
  // Without XNNPACK, a division by zero gives the greatest float32.
  if (definedBy(beforeMoves(x), Binary::Div)) {
    constexpr float kGreatest = std::numeric_limits<float>::max();
    if (op.getFunction() == Unary::IsFinite)
      return Verdict::replace(less(abs(x), kGreatest));
    if (op.getFunction() == Unary::IsInf)
      return Verdict::replace(greaterEqual(abs(x), kGreatest));
  }
  if (comesFromIntegers(x))
    return std::nullopt;
  // Up to LiteRT 2.1, SIGN gives 0 for NaN.
  if (op.getFunction() == Unary::Sign)
    return Verdict::decompose();
  // XNNPACK's EXP gives 0 for NaN. No x is above its exponential, and MAXIMUM keeps a NaN in its
  // second operand, but swaps operands of one element.
  if (op.getFunction() == Unary::Exp) {
    Val y = pointwiseBuiltin(Code::EXP, x, F32);
    bool hasMany = llvm::any_of(x.shape(), [](int64_t size) { return size > 1; });
    return Verdict::replace(hasMany ? looseMax(y, x) : select(isNan(x), x, y));
  }
  // Its LOG gives about 88 for NaN and for infinity.
  if (op.getFunction() == Unary::Log)
    return Verdict::replace(select(less(x, kInfinity), pointwiseBuiltin(Code::LOG, x, F32), x));
  return std::nullopt;
}

/// Two tensors in the shape that they broadcast to.
Vals broadcastTogether(Val x, Val y) {
  if (x.dims() == y.dims())
    return {x, y};
  Sizes shape = (x + y).sizes();
  return {broadcast(x, shape), broadcast(y, shape)};
}

/// Whether `x` equals the infinity `end`, for which arithmetic without XNNPACK gives the greatest
/// float32. A sum of finite numbers may truly be that. Null if `x` is no sum and no quotient.
Val equalsInfinity(Val x, double end) {
  constexpr float kGreatest = std::numeric_limits<float>::max();
  BinaryOp sum = definedBy(x, Binary::Add);
  UnaryOp size = definedBy(x, Unary::Abs);
  if (!sum && !definedBy(beforeMoves(size ? size.getInput() : x), Binary::Div))
    return {};
  Val isAtEnd = end > 0 ? greaterEqual(x, kGreatest) : lessEqual(x, -kGreatest);
  auto is = [&](Val term) { return end > 0 ? greater(term, kGreatest) : less(term, -kGreatest); };
  return sum ? is(x) | (isAtEnd & (is(sum.getLhs()) | is(sum.getRhs()))) : isAtEnd;
}

Route routeBinary(BinaryOp op) {
  Val x = op.getLhs(), y = op.getRhs();
  // XNNPACK takes an operand of one element for a scalar, and forgets the axes that it adds.
  auto addsAxes = [](Val one, Val other) {
    return one.rank() > other.rank() && product(one.dims()) == 1 &&
           one.getDefiningOp<DequantizeOp>() && other.getDefiningOp<DequantizeOp>();
  };
  if (addsAxes(x, y) || addsAxes(y, x)) {
    int64_t rank = std::max(x.rank(), y.rank());
    return Verdict::replace(binary(op.getFunction(), raiseRank(x, rank), raiseRank(y, rank)));
  }
  switch (op.getFunction()) {
  case Binary::Min:
  case Binary::Max:
    if (mayBeNan(x) || mayBeNan(y))
      return std::nullopt;
    return Verdict::replace(op.getFunction() == Binary::Max ? looseMax(x, y) : looseMin(x, y));
  case Binary::Equal:
  case Binary::NotEqual: {
    double end = y.rank() == 0 && y.dtype() == F32 ? y.splat().value_or(0) : 0;
    Val holds = std::isinf(end) ? equalsInfinity(x, end) : Val();
    if (!holds)
      return std::nullopt;
    return Verdict::replace(op.getFunction() == Binary::Equal ? holds : ~holds);
  }
  case Binary::Atan2:
    return Verdict::replace(pointwiseBuiltin(Code::ATAN2, broadcastTogether(x, y), F32));
  case Binary::Prelu:
    // The kernel broadcasts the slope only.
    if (x.shape() != Val(op.getResult()).shape() || !y.isStatic() || x.rank() == 0)
      return Verdict::replace(select(less(x, 0), x * y, x));
    return std::nullopt;
  default:
    return std::nullopt;
  }
}

/// Kernels may give a bound for NaN, which must not hide it from the model's own test.
Route routeClamp(ClampOp op) {
  auto testsForNan = [](mlir::Operation *user) {
    return computes(user, {Unary::IsNan, Unary::IsFinite});
  };
  Val x = op.getInput();
  if (comesFromIntegers(x) || !reaches(op.getResult(), testsForNan))
    return std::nullopt;
  Val raised = select(less(x, op.getMin()), op.getMin(), x);
  return Verdict::replace(select(greater(x, op.getMax()), op.getMax(), raised));
}

/// What CAST makes of NaN, and in older runtimes of a float out of range, depends on the processor.
Val saturated(Val x, DType to) {
  double lowest = Tensor::lowest(to).toVector<double>()[0];
  double beyond = std::ldexp(1, static_cast<int>(bitWidth(to) - isSigned(to)));
  auto bounded = beforeMoves(x).getDefiningOp<ClampOp>();
  if (bounded && bounded.getMin() >= lowest && static_cast<float>(bounded.getMax()) < beyond)
    return {};
  Val real = cast(x, F32), number = mayBeNan(x) ? select(isNan(real), 0, real) : real;
  float last = std::nextafter(static_cast<float>(beyond), 0.0F);
  Val y = pointwiseBuiltin(Code::CAST, clamp(number, lowest, last), to);
  // The greatest integer of 32 bits or more is no float32.
  return byteWidth(to) < 4 ? y : select(less(number, beyond), y, constant(Tensor::highest(to)));
}

/// The same for a float64, whose bits tell what float32 would round.
Val saturatedFromWide(Val x, DType to) {
  if (to == I64 && x.getDefiningOp<CastOp>() && comesFromIntegers(x))
    return {};
  Val bits = bitcast(x, I64), isNegative = less(bits, 0);
  Val size = select(isNegative, bits - INT64_MIN, bits);
  Val fits = less(size, std::bit_cast<int64_t>(0x1p63));
  Val end = select(isNegative, scalarOf(I64, INT64_MIN), INT64_MAX);
  Val whole = pointwiseBuiltin(Code::CAST, bitcast(select(fits, bits, 0), F64), I64);
  whole = select(fits | greater(size, std::bit_cast<int64_t>(kInfinity)), whole, end);
  auto bound = [](const Tensor &value) { return constant(value.cast(I64)); };
  return to == I64
             ? whole
             : cast(min(max(whole, bound(Tensor::lowest(to))), bound(Tensor::highest(to))), to);
}

/// CAST does not know uint64.
Val conversion(Val x, DType to) {
  DType from = x.dtype();
  if (isFloat(from) && isInteger(to)) {
    if (to != U64)
      return from == F64 ? saturatedFromWide(x, to) : saturated(x, to);
    Val real = cast(x, F32), high = cast(real - 0x1p63, I64) + constant(Tensor::lowest(I64));
    return cast(select(greaterEqual(real, 0x1p63), high, cast(looseMax(real, 0), I64)), U64);
  }
  // Between signed and unsigned of one width, no bit changes.
  auto inner = x.getDefiningOp<CastOp>();
  if (inner && isInteger(to) && dataTypeOf(inner) == to && isInteger(from) &&
      byteWidth(from) == byteWidth(to))
    return inner.getInput();
  if (to == U64 && from != I64)
    return cast(cast(x, I64), U64);
  if (from != U64 || to == I64)
    return {};
  Val bits = cast(x, I64);
  if (!isFloat(to))
    return cast(bits, to);
  return select(less(bits, 0), cast(cast(shiftRight(x, 1), I64), to) * 2, cast(bits, to));
}

Route routeQuantize(QuantizeOp op) {
  Quantization parameters = quantizationOf(op);
  if (!parameters)
    return Verdict::decompose();
  DType type = Val(op.getResult()).dtype();
  int64_t lowest = Tensor::lowest(type).toVector<int64_t>()[0];
  int64_t highest = Tensor::highest(type).toVector<int64_t>()[0];
  if (op.getMin() == lowest && op.getMax() == highest)
    return std::nullopt;
  auto real = [&](int64_t level) {
    return (static_cast<double>(level) - static_cast<double>(parameters.zeroPoints[0])) *
           parameters.scales[0];
  };
  Val bounded = clamp(op.getInput(), op.getMin() == lowest ? -kInfinity : real(op.getMin()),
                      op.getMax() == highest ? kInfinity : real(op.getMax()));
  return Verdict::replace(quantize(bounded, op.getScale(), op.getZeroPoint(), lowest, highest));
}

/// Up to TensorFlow 2.18, the kernel is wrong if it both transposes and broadcasts its left
/// operand.
Route routeMatMul(MatMulOp op) {
  Val x = op.getLhs(), result = op.getResult();
  Dims own = x.dims(), all = result.dims();
  if (!op.getTransposeLhs() || ArrayRef(own).drop_back(2) == ArrayRef(all).drop_back(2))
    return std::nullopt;
  return Verdict::replace(matmul(moveAxis(x, -1, -2), op.getRhs(), false, op.getTransposeRhs()));
}

/// Up to TensorFlow 2.18, the int16 kernel with a scale for each channel is right only for a
/// matrix.
Route routeDense(DenseOp op) {
  Val x = op.getInput();
  auto levels = x.getDefiningOp<DequantizeOp>();
  bool isAtRisk = levels && dataTypeOf(levels) == I16 && x.rank() > 2;
  return isAtRisk ? Route(Verdict::limitRank(2)) : std::nullopt;
}

Route routeSoftmax(SoftmaxOp op) {
  Val x = op.getInput();
  if (op.getAxis() == x.rank() - 1)
    return std::nullopt;
  Val last = softmax(moveAxis(x, op.getAxis(), -1), -1, op.getLogarithm());
  return Verdict::replace(moveAxis(last, -1, op.getAxis()));
}

} // namespace

Route routeFloatMath(mlir::Operation *op) {
  if (auto conversionOp = dyn_cast<CastOp>(op))
    return replaceWith(conversion(conversionOp.getInput(), conversionOp.getTo()));
  if (isa<DequantizeOp>(op) && !quantizationOf(op))
    return Verdict::decompose();
  if (auto pair = dyn_cast<BinaryOp>(op); computes(op, Binary::Complex)) {
    DType type = Val(pair.getResult()).dtype(), part = partOf(type);
    Vals parts = broadcastTogether(cast(pair.getLhs(), part), cast(pair.getRhs(), part));
    return Verdict::replace(bitcast(stack(parts, -1), type));
  }
  if (dataTypeOf(op) != F32)
    return std::nullopt;
  return llvm::TypeSwitch<mlir::Operation *, Route>(op)
      .Case([](UnaryOp op) { return routeUnary(op); })
      .Case([](BinaryOp op) { return routeBinary(op); })
      .Case([](ClampOp op) { return routeClamp(op); })
      .Case([](ReduceOp op) { return routeReduce(op); })
      .Case([](MatMulOp op) { return routeMatMul(op); })
      .Case([](DenseOp op) { return routeDense(op); })
      .Case([](QuantizeOp op) { return routeQuantize(op); })
      .Case([](SoftmaxOp op) { return routeSoftmax(op); })
      .Default(std::nullopt);
}

} // namespace lathe::tflite::writer
