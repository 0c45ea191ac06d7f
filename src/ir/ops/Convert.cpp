// Ops that change the element type: cast, bitcast, quantize and dequantize.
#include "ir/ops/Kernels.h"
#include "tensor/kernels/Loops.h"

namespace lathe {

Val cast(Val x, DType to) { return x.dtype() == to ? x : emit<CastOp>(x, to); }

Specs CastOp::infer(Shapes op) {
  Spec result(op.getTo(), op.getInput().shape);
  if (result.isTrackable())
    result.values = op.getInput().values;
  return result;
}

Tensor CastOp::evaluate(Args op, const Spec &) { return op.getInput().cast(op.getTo()); }

Replacement CastOp::simplify() {
  Val x = getInput();
  if (x.dtype() == getTo())
    return x;
  // Only a round trip goes: a target may have put a type between two that it cannot convert.
  auto inner = x.getDefiningOp<CastOp>();
  if (inner && Val(inner.getInput()).dtype() == getTo() && holdsAllOf(x.dtype(), getTo()))
    return inner.getInput();
  return {};
}

Val bitcast(Val x, DType to) { return emit<BitcastOp>(x, to); }

Specs BitcastOp::infer(Shapes op) {
  Spec x = op.getInput(), result(op.getTo(), x.shape);
  requireType(result, x.dtype == DType::Bool ? kAny : kNumber, "the result of a bitcast");
  int64_t from = byteWidth(x.dtype), to = byteWidth(result.dtype);
  if (from > to)
    result.shape.push_back(from / to);
  if (from < to) {
    requireMinRank(x, 1, "the operand of a widening bitcast");
    unify(result.shape.pop_back_val(), to / from, "the last size and the ratio of the widths");
  }
  return result;
}

Tensor BitcastOp::evaluate(Args op, const Spec &result) {
  return op.getInput().reinterpret(result.dtype, result.sizes());
}

Factors BitcastOp::getFactors() {
  Factors factors(*this);
  for (auto [from, to, size] :
       llvm::zip(factors.operands[0], factors.results[0], Val(getInput()).dims()))
    from = to = factors.add(size);
  return factors;
}

Replacement BitcastOp::simplify() {
  auto inner = getInput().getDefiningOp<BitcastOp>();
  Val source = inner ? inner.getInput() : getInput();
  return source.dtype() == getTo() ? source : Val();
}

static Dims inferQuantized(const Spec &x, const Spec &scale, const Spec &zeroPoint) {
  LATHE_REQUIRE(scale.dtype == DType::F32, "a scale must be float32, not {0}", nameOf(scale.dtype));
  requireType(zeroPoint, kInteger, "a zero point");
  return broadcastDims(x.shape, broadcastDims(scale.shape, zeroPoint.shape));
}

Val quantize(Val x, Val scale, Val zeroPoint, int64_t min, int64_t max) {
  return emit<QuantizeOp>(x, scale, zeroPoint, min, max);
}

Specs QuantizeOp::infer(Shapes op) {
  requireSameType(op.getInput(), op.getScale());
  DType dtype = op.getZeroPoint().dtype;
  Spec result(dtype, inferQuantized(op.getInput(), op.getScale(), op.getZeroPoint()));
  auto isLevel = [&](int64_t level) {
    return isSigned(dtype) ? llvm::isIntN(bitWidth(dtype), level)
                           : level >= 0 && llvm::isUIntN(bitWidth(dtype), level);
  };
  LATHE_REQUIRE(op.getMin() <= op.getMax() && isLevel(op.getMin()) && isLevel(op.getMax()),
                "{0} has no levels from {1} to {2}", nameOf(dtype), op.getMin(), op.getMax());
  return result;
}

Tensor QuantizeOp::evaluate(Args op, const Spec &result) {
  auto level = [min = op.getMin(), max = op.getMax()]<typename T>(T steps, T zeroPoint) {
    return std::clamp<T>(std::round(steps) + zeroPoint, min, max);
  };
  if (result.dtype == DType::I8 && op.getScale().size() == 1 && op.getZeroPoint().size() == 1) {
    float scale = op.getScale().toVector<float>()[0], zero = op.getZeroPoint().toVector<float>()[0];
    return mapElements<float>(op.getInput().broadcast(result.sizes()), [=](float x) {
      float rounded = level(x / scale, zero);
      return static_cast<int8_t>(std::isnan(rounded) ? 0 : rounded);
    });
  }
  std::array pair{evaluateBinary(Binary::Div, op.getInput(), op.getScale()), op.getZeroPoint()};
  // Only float64 holds every 32-bit level.
  return (byteWidth(result.dtype) > 2 ? mapElements<double>(pair, result.sizes(), level)
                                      : mapElements<float>(pair, result.sizes(), level))
      .cast(result.dtype);
}

Replacement QuantizeOp::decompose() {
  Val zeroPoint = getZeroPoint();
  Val level = roundAway(Val(getInput()) / getScale()) + lathe::cast(zeroPoint, DType::F32);
  return lathe::cast(clamp(level, getMin(), getMax()), zeroPoint.dtype());
}

Val dequantize(Val x, Val scale, Val zeroPoint) { return emit<DequantizeOp>(x, scale, zeroPoint); }

Specs DequantizeOp::infer(Shapes op) {
  requireSameType(op.getInput(), op.getZeroPoint());
  return Spec(DType::F32, inferQuantized(op.getInput(), op.getScale(), op.getZeroPoint()));
}

Tensor DequantizeOp::evaluate(Args op, const Spec &result) {
  if (op.getInput().dtype() == DType::I8 && op.getInput().shape() == IntsRef(result.sizes()) &&
      op.getZeroPoint().size() == 1 &&
      (op.getScale().rank() == 0 || op.getScale().size() == 1 ||
       (op.getScale().dim(-1) == 1 && op.getInput().dim(-1) > 1))) {
    Tensor real = Tensor::empty(DType::F32, result.sizes());
    auto spread = [&](const Tensor &x) { return x.dense().broadcast(real.shape()); };
    float zero = op.getZeroPoint().toVector<float>()[0];
    forEachRow({real, spread(op.getInput()), spread(op.getScale())},
               [zero](ArrayRef<Row> rows, int64_t count) {
                 vectorized([=, out = rows[0].as<float>(), x = rows[1], scale = rows[2]] {
                   const int8_t *__restrict levels = x.as<int8_t>();
                   float same = *scale.as<float>();
                   for (int64_t i = 0; i < count; ++i)
                     out[i] = (static_cast<float>(levels[i]) - zero) * same;
                 });
               });
    return real;
  }
  Tensor steps = evaluateBinary(Binary::Sub, op.getInput().cast(DType::F32), op.getZeroPoint());
  return evaluateBinary(Binary::Mul, steps, op.getScale());
}

Replacement DequantizeOp::decompose() {
  return (lathe::cast(getInput(), DType::F32) - lathe::cast(getZeroPoint(), DType::F32)) *
         getScale();
}

} // namespace lathe
