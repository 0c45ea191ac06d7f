// Ops that choose among values: select and clamp.
#include "ir/ops/Kernels.h"
#include "tensor/kernels/Loops.h"

namespace lathe {

Val select(Val condition, const Operand &whenTrue, const Operand &whenFalse) {
  Val first = whenTrue.beside(whenFalse);
  return emit<SelectOp>(condition, first, whenFalse.beside(whenTrue));
}

Specs SelectOp::infer(Shapes op) {
  Spec condition = op.getCondition(), x = op.getWhenTrue(), y = op.getWhenFalse();
  requireType(condition, kBool, "a condition");
  requireSameType(x, y);
  return Spec(x.dtype, broadcastDims(condition.shape, broadcastDims(x.shape, y.shape)));
}

Tensor SelectOp::evaluate(Args op, const Spec &spec) {
  SmallVector<Tensor, 4> tensors{Tensor::empty(spec.dtype, spec.sizes())};
  for (const Tensor &operand : op.getOperands())
    tensors.push_back(operand.resident().broadcast(tensors[0].shape()));
  visitType(spec.dtype, [&]<typename T>() {
    forEachRow(tensors, [](ArrayRef<Row> rows, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const Row &chosen = rows[rows[1].as<bool>()[i * rows[1].stride] ? 2 : 3];
        rows[0].as<T>()[i] = chosen.as<T>()[i * chosen.stride];
      }
    });
  });
  return tensors.front();
}

Replacement SelectOp::simplify() {
  std::optional<double> always = getWhenTrue() == getWhenFalse() ? 1 : Val(getCondition()).splat();
  if (!always)
    return {};
  Val chosen = *always != 0 ? getWhenTrue() : getWhenFalse();
  return chosen.dims() == Val(getResult()).dims() ? chosen : Val();
}

static Val clampByExtremes(Val x, double min, double max) {
  if (min > -kInfinity)
    x = looseMax(x, min);
  return max < kInfinity ? looseMin(x, max) : x;
}

Val clamp(Val x, double min, double max) {
  return isFloat(x.dtype()) ? emit<ClampOp>(x, min, max) : clampByExtremes(x, min, max);
}

Specs ClampOp::infer(Shapes op) {
  requireType(op.getInput(), kFloat, "the operand");
  LATHE_REQUIRE(op.getMin() <= op.getMax(), "the lower bound {0} is above the upper, {1}",
                op.getMin(), op.getMax());
  return op.getInput();
}

Tensor ClampOp::evaluate(Args op, const Spec &result) {
  auto clampAs = [&]<typename T>(T low, T high) {
    return mapElements<T>(op.getInput(), [=](T x) { return x < low ? low : x > high ? high : x; });
  };
  if (result.dtype == DType::F64)
    return clampAs(op.getMin(), op.getMax());
  return clampAs(static_cast<float>(op.getMin()), static_cast<float>(op.getMax()))
      .cast(result.dtype);
}

Replacement ClampOp::simplify() {
  if (getMin() == -kInfinity && getMax() == kInfinity)
    return getInput();
  auto inner = getInput().getDefiningOp<ClampOp>();
  if (!inner)
    return {};
  return clamp(inner.getInput(), std::clamp(inner.getMin(), getMin(), getMax()),
               std::clamp(inner.getMax(), getMin(), getMax()));
}

Replacement ClampOp::decompose() { return clampByExtremes(getInput(), getMin(), getMax()); }

} // namespace lathe
