// Ops that repeat or mirror a tensor: broadcast, tile and reverse.
#include "ir/ops/Kernels.h"

namespace lathe {

Val broadcast(Val x, const Sizes &shape) { return emit<BroadcastOp>(x, shape.vector()); }

Specs BroadcastOp::infer(Shapes op) {
  Spec x = op.getInput(), result(x.dtype, op.getShape().elements());
  auto reaches = [](const Dim &from, const Dim &to) { return from == 1 || !differs(from, to); };
  LATHE_REQUIRE(x.rank() <= result.rank() &&
                    llvm::equal(x.shape, ArrayRef(result.shape).take_back(x.rank()), reaches),
                "cannot broadcast {0} to {1}", shapeText(x.sizes()), shapeText(result.sizes()));
  for (auto [from, to] : llvm::zip(llvm::reverse(x.shape), llvm::reverse(result.shape)))
    to = differs(from, 1) ? from : to;
  return result;
}

Tensor BroadcastOp::evaluate(Args op, const Spec &result) {
  return op.getInput().broadcast(result.sizes());
}

Replacement BroadcastOp::simplify() {
  Val x = getInput(), result = getResult();
  if (product(x.dims()) == product(result.dims()) && (x.isStatic() || x.dims() == result.dims()))
    return emit<ReshapeOp>(x, getShape());
  if (auto inner = x.getDefiningOp<BroadcastOp>())
    return emit<BroadcastOp>(inner.getInput(), getShape());
  return {};
}

Factors BroadcastOp::getFactors() { return Factors::aligned(*this); }

Replacement BroadcastOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return broadcast(data[0], map.shape(Val(getShape())));
}

Replacement BroadcastOp::decompose() {
  Sizes shape = Val(getShape()), multiples;
  Val x = raiseRank(getInput(), shape.size());
  for (auto [from, to] : llvm::zip(x.sizes(), shape))
    multiples.push_back(from == to ? Size(1) : to / larger(from, 1));
  return tile(x, multiples);
}

Val tile(Val x, const Sizes &multiples) { return emit<TileOp>(x, multiples.vector()); }

Specs TileOp::infer(Shapes op) {
  Spec result(op.getInput().dtype, op.getInput().shape);
  Dims multiples = perAxis(op.getMultiples(), result.rank(), "the multiples");
  for (auto [dim, multiple] : llvm::zip(result.shape, multiples)) {
    LATHE_REQUIRE(!multiple.isStatic() || multiple.value() >= 0,
                  "a tensor cannot be repeated {0} times", multiple.value());
    dim = dim * multiple;
  }
  return result;
}

Tensor TileOp::evaluate(Args op, const Spec &result) {
  Tensor x = op.getInput();
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    Ints shape(x.shape());
    int64_t size = result.dim(axis).value();
    if (size == shape[axis])
      continue;
    int64_t outer = elementCount(x.shape().take_front(axis));
    int64_t inner = elementCount(x.shape().drop_front(axis));
    int64_t copies = size / std::exchange(shape[axis], size);
    x = x.reshape({outer, 1, inner}).broadcast({outer, copies, inner}).dense().reshape(shape);
  }
  return x;
}

/// The axes whose number in `perAxis` may not be `neutral`.
static Ints axesOtherThan(Val perAxis, int64_t neutral) {
  Dims values = perAxis.spec().elements();
  Ints axes = range(values.size());
  llvm::erase_if(axes, [&](int64_t axis) { return values[axis] == neutral; });
  return axes;
}

Replacement TileOp::simplify() {
  return axesOtherThan(getMultiples(), 1).empty() ? Val(getInput()) : Val();
}

Factors TileOp::getFactors() { return Factors::aligned(*this, axesOtherThan(getMultiples(), 1)); }

Replacement TileOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return tile(data[0], map.perAxis(Val(getMultiples()), 1));
}

Replacement TileOp::decompose() {
  constexpr int64_t kMaxCopies = 8;
  Val x = getInput();
  Sizes multiples = Val(getMultiples());
  for (int64_t axis : axesOtherThan(getMultiples(), 1)) {
    Size copies = multiples[axis], size = x.size(axis);
    if (copies.isStatic() && copies.value() <= kMaxCopies)
      x = concat(Vals(copies.value(), x), axis);
    else
      x = gather(x, floorMod(iota(size * copies), size.val()), axis);
  }
  return x;
}

Val reverse(Val x, IntsRef axes) { return emit<ReverseOp>(x, normalizeAxes(axes, x.rank())); }

Specs ReverseOp::infer(Shapes op) {
  requireAxes(op.getAxes(), op.getInput());
  return op.getInput();
}

Tensor ReverseOp::evaluate(Args op, const Spec &) { return op.getInput().reverse(op.getAxes()); }

Replacement ReverseOp::simplify() {
  Val x = getInput();
  Ints axes(getAxes());
  llvm::erase_if(axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  if (auto inner = x.getDefiningOp<ReverseOp>(); inner && inner.getAxes() == getAxes())
    return inner.getInput();
  return axes.empty() ? x : axes.size() < getAxes().size() ? reverse(x, axes) : Val();
}

Factors ReverseOp::getFactors() { return Factors::aligned(*this, getAxes()); }

Replacement ReverseOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return reverse(data[0], map.newAxes(getAxes()));
}

Replacement ReverseOp::decompose() {
  Val x = getInput();
  for (int64_t axis : getAxes()) {
    Size size = x.size(axis);
    x = gather(x, (size - 1).val() - iota(size), axis);
  }
  return x;
}

} // namespace lathe
