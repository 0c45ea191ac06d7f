// Where LiteRT's kernels treat NaN, zero or a conversion differently from the dialect.
#include "tflite/write/Routes.h"

namespace lathe::tflite::writer {
namespace {

using enum DType;

/// Whether `x` may hold a NaN that has to be kept. One that went through a clamp need not be.
bool mayBeNan(Val x) {
  while (x.getDefiningOp<ReshapeOp>() || x.getDefiningOp<TransposeOp>())
    x = x.getDefiningOp()->getOperand(0);
  if (auto conversion = x.getDefiningOp<CastOp>())
    return classOf(dataTypeOf(conversion)) >= kFloat;
  return !x.getDefiningOp<DequantizeOp>() && !x.getDefiningOp<ClampOp>() &&
         !isConstantWhere(x, [](double value) { return !std::isnan(value); });
}

Route routeReduce(ReduceOp op) {
  Val x = op.getInput();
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

/// Two tensors in the shape that they broadcast to.
Vals broadcastTogether(Val x, Val y) {
  if (x.dims() == y.dims())
    return {x, y};
  Sizes shape = (x + y).sizes();
  return {broadcast(x, shape), broadcast(y, shape)};
}

Route routeBinary(BinaryOp op) {
  Val x = op.getLhs(), y = op.getRhs();
  switch (op.getFunction()) {
  case Binary::Min:
  case Binary::Max:
    if (mayBeNan(x) || mayBeNan(y))
      return std::nullopt;
    return Verdict::replace(op.getFunction() == Binary::Max ? looseMax(x, y) : looseMin(x, y));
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

/// CAST does not know uint64, and makes the greatest integer of NaN.
Val conversion(Val x, DType to) {
  DType from = x.dtype();
  if (isFloat(from) && isInteger(to)) {
    Val real = cast(x, F32);
    if (to == U64) {
      Val high = cast(real - 0x1p63, I64) + constant(Tensor::lowest(I64));
      return cast(select(greaterEqual(real, 0x1p63), high, cast(looseMax(real, 0), I64)), U64);
    }
    if (!mayBeNan(x))
      return {};
    return pointwiseBuiltin(Code::CAST, select(isNan(real), 0, x), to);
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
  if (auto pair = dyn_cast<BinaryOp>(op); pair && pair.getFunction() == Binary::Complex) {
    DType type = Val(pair.getResult()).dtype(), part = partOf(type);
    Vals parts = broadcastTogether(cast(pair.getLhs(), part), cast(pair.getRhs(), part));
    return Verdict::replace(bitcast(stack(parts, -1), type));
  }
  if (dataTypeOf(op) != F32)
    return std::nullopt;
  return llvm::TypeSwitch<mlir::Operation *, Route>(op)
      .Case([](UnaryOp op) {
        bool mayMeetZero = op.getFunction() == Unary::Rsqrt && !isKeptFromZero(op.getInput());
        return mayMeetZero ? Route(Verdict::decompose()) : std::nullopt;
      })
      .Case([](BinaryOp op) { return routeBinary(op); })
      .Case([](ReduceOp op) { return routeReduce(op); })
      .Case([](QuantizeOp op) { return routeQuantize(op); })
      .Case([](SoftmaxOp op) { return routeSoftmax(op); })
      .Default(std::nullopt);
}

} // namespace lathe::tflite::writer
