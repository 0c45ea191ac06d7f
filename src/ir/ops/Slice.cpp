// Ops that cut and join: slice, update_slice and concat.
#include "ir/build/Bounds.h"
#include "ir/ops/Kernels.h"

namespace lathe {

Val slice(Val x, const Sizes &starts, const Sizes &sizes, IntsRef strides) {
  Val first = starts.vector();
  Ints steps = strides.empty() ? Ints(x.rank(), 1) : Ints(strides);
  // Any longer stride takes just the first element too.
  for (int64_t &step : steps)
    step = std::min(step, kMaxSize);
  return emit<SliceOp>(x, first, sizes.vector(), steps);
}

Val sliceAxis(Val x, int64_t axis, const Size &start, const Size &count, int64_t stride) {
  axis = normalizeAxis(axis, x.rank());
  Ints strides(x.rank(), 1);
  strides[axis] = stride;
  return slice(x, Sizes(Ints(x.rank(), 0)).with(axis, start),
               Sizes(Ints(x.rank(), -1)).with(axis, count), strides);
}

Val pickAt(Val x, int64_t axis, const Size &index) {
  return squeeze(sliceAxis(x, axis, index, 1), axis);
}

Specs SliceOp::infer(Shapes op) {
  Spec x = op.getInput(), result(x.dtype, perAxis(op.getSizes(), x.rank(), "the sizes"));
  Dims starts = perAxis(op.getStarts(), x.rank(), "the starts");
  LATHE_REQUIRE(op.getStrides().size() == x.shape.size(), "there must be a stride for each axis");
  for (auto [size, start, stride, whole] :
       llvm::zip(result.shape, starts, op.getStrides(), x.shape)) {
    LATHE_REQUIRE(stride > 0, "a stride must be positive, not {0}", stride);
    requireAmount(stride, "a stride");
    Dim room = (whole - start).ceilDiv(stride);
    size = size == -1 ? room : size;
    bool isOutside = (start.isStatic() && start.value() < 0) ||
                     (room.isStatic() && size.isStatic() && size.value() > room.value());
    LATHE_REQUIRE(!isOutside || size == 0, "a slice of {0} from {1} is outside {2}",
                  shapeText(result.sizes()), shapeText(valuesOf(starts)), shapeText(x.sizes()));
  }
  return result;
}

Tensor SliceOp::evaluate(Args op, const Spec &result) {
  return op.getInput().slice(op.getStarts().toVector<int64_t>(), result.sizes(), op.getStrides());
}

/// The axes of which the slice may take only a part.
static Ints cutAxes(SliceOp op) {
  Dims from = Val(op.getInput()).dims(), to = Val(op.getResult()).dims();
  Ints axes = range(from.size());
  llvm::erase_if(axes, [&](int64_t axis) { return from[axis] == to[axis]; });
  return axes;
}

/// A static slice that lies within one operand of a concat.
static Val sliceOfOperand(SliceOp op, ConcatOp joined, Ints starts) {
  int64_t axis = joined.getAxis(), count = Val(op.getResult()).shape()[axis];
  if (count == kUnknown)
    return {};
  for (Val part : joined.getInputs()) {
    int64_t size = part.shape()[axis];
    if (size == kUnknown || starts[axis] < 0)
      return {};
    if (starts[axis] + (count - 1) * op.getStrides()[axis] < size)
      return slice(part, starts, Val(op.getSizes()), op.getStrides());
    starts[axis] -= size;
  }
  return {};
}

Replacement SliceOp::simplify() {
  Val x = getInput(), result = getResult();
  if (cutAxes(*this).empty())
    return x;
  // Sizes are spelled out where they are static, and -1 where they reach an unknown end.
  Dims starts = Val(getStarts()).spec().elements(), asked = Val(getSizes()).spec().elements();
  Ints plain(result.shape()), strides(getStrides());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (plain[axis] == kUnknown &&
        (asked[axis] == -1 ||
         result.dim(axis) == (x.dim(axis) - starts[axis]).ceilDiv(strides[axis])))
      plain[axis] = -1;
    strides[axis] = plain[axis] == 1 ? 1 : strides[axis];
  }
  if (llvm::is_contained(plain, kUnknown))
    return {};
  if (valuesOf(asked) != plain || IntsRef(strides) != getStrides())
    return emit<SliceOp>(x, getStarts(), intsConstant(plain), strides);
  if (!allStatic(starts))
    return {};

  if (auto joined = x.getDefiningOp<ConcatOp>())
    return sliceOfOperand(*this, joined, valuesOf(starts));
  auto inner = x.getDefiningOp<SliceOp>();
  std::optional<Ints> origin = inner ? Val(inner.getStarts()).ints() : std::nullopt;
  if (!origin || !result.isStatic())
    return {};
  for (auto [first, start, stride, step] :
       llvm::zip(*origin, starts, strides, inner.getStrides())) {
    first += start.value() * step;
    stride *= step;
  }
  return slice(inner.getInput(), *origin, plain, strides);
}

Factors SliceOp::getFactors() { return Factors::aligned(*this, cutAxes(*this)); }

Replacement SliceOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  Sizes sizes = Val(getSizes());
  for (int64_t axis : otherAxes(cutAxes(*this), sizes.size()))
    sizes[axis] = -1;
  return slice(data[0], map.perAxis(Val(getStarts()), 0), map.perAxis(sizes, -1),
               *map.perAxis(getStrides(), 1).vector().ints());
}

Replacement SliceOp::decompose() {
  Val x = getInput();
  Sizes starts = Val(getStarts()), sizes = Val(getSizes());
  for (int64_t axis : cutAxes(*this)) {
    int64_t stride = getStrides()[axis];
    Size count = sizes[axis], rest = ceilDiv(x.size(axis) - starts[axis], stride);
    if (!count.isStatic() || count == -1)
      count = Size(select(less(count.val(), 0), rest.val(), count.val()));
    x = gather(x, iota(count) * stride + starts[axis].val(), axis);
  }
  return x;
}

Val updateSlice(Val x, Val update, const Sizes &starts) {
  return emit<UpdateSliceOp>(x, update, starts.vector());
}

Specs UpdateSliceOp::infer(Shapes op) {
  Spec x = op.getInput(), update = op.getUpdate();
  requireSameType(x, update);
  requireRank(update, x.rank(), "the update");
  perAxis(op.getStarts(), x.rank(), "the starts");
  for (auto [whole, part] : llvm::zip(x.sizes(), update.sizes()))
    LATHE_REQUIRE(whole == kUnknown || part <= whole, "an update of {0} does not fit into {1}",
                  typeText(update), typeText(x));
  return x;
}

void writeSlice(const Tensor &x, const Tensor &update, const Tensor &starts) {
  Ints corner = starts.toVector<int64_t>();
  for (auto [start, whole, part] : llvm::zip(corner, x.shape(), update.shape()))
    start = std::clamp<int64_t>(start, 0, whole - part);
  x.slice(corner, update.shape()).assign(update);
}

Tensor UpdateSliceOp::evaluate(Args op, const Spec &spec) {
  Tensor result = Tensor::empty(spec.dtype, spec.sizes());
  result.assign(op.getInput());
  writeSlice(result, op.getUpdate(), op.getStarts());
  return result;
}

static Ints partialAxes(UpdateSliceOp op) {
  Val x = op.getInput(), update = op.getUpdate();
  Ints axes = range(x.rank());
  llvm::erase_if(axes, [&](int64_t axis) { return x.dim(axis) == update.dim(axis); });
  return axes;
}

Replacement UpdateSliceOp::simplify() {
  if (llvm::is_contained(Val(getUpdate()).shape(), 0))
    return getInput();
  return partialAxes(*this).empty() ? Val(getUpdate()) : Val();
}

Factors UpdateSliceOp::getFactors() { return Factors::aligned(*this, partialAxes(*this)); }

Replacement UpdateSliceOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return updateSlice(data[0], data[1], map.perAxis(Val(getStarts()), 0));
}

Replacement UpdateSliceOp::decompose() {
  Val x = getInput(), update = getUpdate();
  Sizes starts = Val(getStarts());
  Ints axes = partialAxes(*this);
  Val inside = scalarOf(DType::Bool, true);
  for (int64_t axis : axes) {
    Size whole = x.size(axis), part = update.size(axis);
    Size start = larger(smaller(starts[axis], whole - part), 0);
    if (axes.size() == 1 && start.isStatic())
      return concat({sliceAxis(x, axis, 0, start), update, sliceAxis(x, axis, start + part, -1)},
                    axis);
    Val place = iota(whole) - start.val();
    Val nearest = max(min(place, (part - 1).val()), 0);
    update = part == 1 ? update : gather(update, nearest, axis);
    inside = inside & reshape(equal(place, nearest), Sizes(Ints(x.rank(), 1)).with(axis, whole));
  }
  return select(inside, update, x);
}

Val concat(ArrayRef<Val> xs, int64_t axis) {
  LATHE_REQUIRE(!xs.empty(), "there is nothing to concatenate");
  SmallVector<mlir::Value> values(xs.begin(), xs.end());
  return emit<ConcatOp>(values, normalizeAxis(axis, xs.front().rank()));
}

Val stack(ArrayRef<Val> xs, int64_t axis) {
  return concat(llvm::map_to_vector(xs, [&](Val x) { return expandAxes(x, axis); }), axis);
}

Specs ConcatOp::infer(Shapes op) {
  LATHE_REQUIRE(!op.getInputs().empty(), "there is nothing to concatenate");
  Spec result(op.getInputs().front().dtype, op.getInputs().front().shape);
  requireAxis(op.getAxis(), result);
  for (const Spec &part : op.getInputs().drop_front()) {
    requireSameType(result, part);
    requireRank(part, result.rank(), "each part");
    for (auto [axis, dim] : llvm::enumerate(result.shape))
      dim = axis == op.getAxis() ? dim + part.dim(axis)
                                 : unify(dim, part.dim(axis), "the parts' sizes");
  }
  return result;
}

Tensor ConcatOp::evaluate(Args op, const Spec &spec) {
  Tensor result = Tensor::empty(spec.dtype, spec.sizes());
  int64_t axis = op.getAxis(), start = 0;
  for (const Tensor &part : op.getInputs()) {
    result.slice(axis, start, part.dim(axis)).assign(part);
    start += part.dim(axis);
  }
  return result;
}

/// One slice for two that are neighbours along `axis` of one tensor, or null.
static Val joinSlices(Val a, Val b, int64_t axis) {
  auto first = a.getDefiningOp<SliceOp>(), second = b.getDefiningOp<SliceOp>();
  if (!first || !second || first.getInput() != second.getInput() || !a.isStatic() ||
      !b.isStatic() || first.getStrides() != second.getStrides() || first.getStrides()[axis] != 1)
    return {};
  std::optional<Ints> starts = Val(first.getStarts()).ints(), next = starts;
  if (!starts)
    return {};
  (*next)[axis] += a.shape()[axis];
  if (next != Val(second.getStarts()).ints())
    return {};
  return slice(first.getInput(), *starts, a.sizes().with(axis, a.shape()[axis] + b.shape()[axis]),
               first.getStrides());
}

Replacement ConcatOp::simplify() {
  Vals parts;
  for (Val part : getInputs()) {
    if (part.dim(getAxis()) == 0)
      continue;
    if (Val joined = parts.empty() ? Val() : joinSlices(parts.back(), part, getAxis()))
      parts.back() = joined;
    else
      parts.push_back(part);
  }
  if (parts.size() <= 1)
    return parts.empty() ? Val(getInputs().front()) : parts.front();
  return parts.size() < getInputs().size() ? concat(parts, getAxis()) : Val();
}

Factors ConcatOp::getFactors() { return Factors::aligned(*this, getAxis()); }

Replacement ConcatOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return concat(data, map.newAxis(getAxis()));
}

} // namespace lathe
