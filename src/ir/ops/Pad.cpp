#include "ir/build/Bounds.h"
#include "ir/ops/Kernels.h"

namespace lathe {

Val pad(Val x, const Sizes &low, const Sizes &high, const Operand &fill, PadMode mode) {
  LATHE_REQUIRE(low.size() == x.rank() && high.size() == x.rank(),
                "the padding of {0} must have a pair of numbers for each axis", typeText(x.spec()));
  for (const Size &amount : llvm::concat<const Size>(low, high))
    if (amount.isStatic())
      requireAmount(amount.value(), "a padding");
  auto cutOf = [](const Size &amount) {
    return amount.isStatic() ? std::max<int64_t>(-amount.value(), 0) : 0;
  };
  auto added = [&](Sizes amounts) {
    for (Size &amount : amounts)
      amount = amount + cutOf(amount);
    return amounts.vector();
  };
  Val value = fill.beside(x), before = added(low);
  x = emit<PadOp>(x, value, before, added(high), mode);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    int64_t cut = cutOf(low[axis]) + cutOf(high[axis]);
    if (cut == 0)
      continue;
    Size left = x.size(axis) - cut;
    LATHE_REQUIRE(!left.isStatic() || left.value() >= 0,
                  "a negative padding cuts {0} elements from {1}", cut, x.shape()[axis]);
    x = sliceAxis(x, axis, cutOf(low[axis]), left);
  }
  return x;
}

Val padAxis(Val x, int64_t axis, const Size &low, const Size &high, const Operand &fill) {
  Sizes none = Ints(x.rank(), 0);
  return pad(x, none.with(axis, low), none.with(axis, high), fill);
}

Val spread(Val x, int64_t axis, int64_t gap, const Operand &fill) {
  axis = normalizeAxis(axis, x.rank());
  if (gap == 0 || x.dim(axis) == 0 || x.dim(axis) == 1)
    return x;
  LATHE_REQUIRE(gap > 0 && gap < kMaxSize, "the padding between elements cannot be {0}", gap);
  Sizes sizes = x.sizes();
  Val rows = reshape(x, {sizes.sub(0, axis + 1).product(), 1, sizes.sub(axis + 1).product()});
  Size length = sizes[axis] * (gap + 1);
  Val apart = reshape(padAxis(rows, 1, 0, gap, fill), sizes.with(axis, length));
  return sliceAxis(apart, axis, 0, length - gap);
}

Specs PadOp::infer(Shapes op) {
  Spec x = op.getInput(), result(x.dtype, x.shape);
  requireSameType(x, op.getFill());
  requireRank(op.getFill(), 0, "the value to pad with");
  for (const Spec &amounts : {op.getLow(), op.getHigh()}) {
    for (auto [axis, amount] : llvm::enumerate(perAxis(amounts, x.rank(), "the padding"))) {
      result.shape[axis] = result.shape[axis] + amount;
      if (!amount.isStatic() || amount == 0)
        continue;
      LATHE_REQUIRE(amount.value() > 0, "padding cannot be negative");
      Dim mirrored = x.dim(axis) - (op.getMode() == PadMode::Reflect);
      LATHE_REQUIRE(op.getMode() == PadMode::Constant || !mirrored.isStatic() ||
                        amount.value() <= mirrored.value(),
                    "{0} is too small to mirror {1} elements", typeText(x), amount.value());
    }
  }
  return result;
}

Tensor padTensor(const Tensor &x, IntsRef low, IntsRef high, const Tensor &fill) {
  Ints shape, from, to, kept;
  for (auto [size, before, after] : llvm::zip(x.shape(), low, high)) {
    shape.push_back(size + before + after);
    from.push_back(std::max<int64_t>(-before, 0));
    to.push_back(std::max<int64_t>(before, 0));
    kept.push_back(std::max<int64_t>(size - from.back() + std::min<int64_t>(after, 0), 0));
  }
  if (shape == kept)
    return x.slice(from, kept);
  Tensor result = Tensor::empty(x.dtype(), shape);
  for (auto [axis, size] : llvm::enumerate(shape)) {
    int64_t before = std::min(to[axis], size), end = before + kept[axis];
    result.slice(axis, 0, before).assign(fill);
    result.slice(axis, end, size - end).assign(fill);
  }
  result.slice(to, kept).assign(x.slice(from, kept));
  return result;
}

Tensor PadOp::evaluate(Args op, const Spec &) {
  Tensor x = op.getInput();
  Ints low = op.getLow().toVector<int64_t>(), high = op.getHigh().toVector<int64_t>();
  if (op.getMode() == PadMode::Constant)
    return padTensor(x, low, high, op.getFill());
  int64_t repeatsEdge = op.getMode() == PadMode::Symmetric;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    int64_t size = x.dim(axis);
    if (low[axis] == 0 && high[axis] == 0)
      continue;
    Ints sources = range(-low[axis], size + high[axis]);
    for (int64_t &i : sources)
      i = i < 0 ? -i - repeatsEdge : i >= size ? 2 * size - 2 + repeatsEdge - i : i;
    x = takeAlong(x, axis, sources);
  }
  return x;
}

static Ints paddedAxes(PadOp op) {
  Dims low = Val(op.getLow()).spec().elements(), high = Val(op.getHigh()).spec().elements();
  Ints axes = range(low.size());
  llvm::erase_if(axes, [&](int64_t axis) { return low[axis] == 0 && high[axis] == 0; });
  return axes;
}

Replacement PadOp::simplify() { return paddedAxes(*this).empty() ? Val(getInput()) : Val(); }

Factors PadOp::getFactors() { return Factors::aligned(*this, paddedAxes(*this)); }

Replacement PadOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return pad(data[0], map.perAxis(Val(getLow()), 0), map.perAxis(Val(getHigh()), 0), getFill(),
             getMode());
}

Replacement PadOp::decompose() {
  Val x = getInput();
  Sizes low = Val(getLow()), high = Val(getHigh());
  int64_t edge = getMode() == PadMode::Reflect;
  for (int64_t axis : paddedAxes(*this)) {
    auto border = [&](const Size &start, const Size &count) {
      if (getMode() == PadMode::Constant)
        return broadcast(getFill(), x.sizes().with(axis, count));
      return reverse(sliceAxis(x, axis, start, count), axis);
    };
    x = concat({border(edge, low[axis]), x, border(x.size(axis) - edge - high[axis], high[axis])},
               axis);
  }
  return x;
}

} // namespace lathe
