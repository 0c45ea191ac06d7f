// Ops that combine along axes: reduce, arg_reduce and scan.
#include "ir/ops/Kernels.h"
#include "ir/ops/ScalarCombiner.h"
#include "tensor/kernels/Reductions.h"

namespace lathe {

using enum Combiner;

Binary functionOf(Combiner combiner) {
  return combiner == Prod  ? Binary::Mul
         : combiner == Max ? Binary::Max
         : combiner == Min ? Binary::Min
                           : Binary::Add;
}

Tensor identityOf(Combiner combiner, DType dtype) {
  if (combiner == Max || combiner == Min)
    return combiner == Max ? Tensor::lowest(dtype) : Tensor::highest(dtype);
  return Tensor::scalar(dtype, combiner == Prod ? 1 : 0);
}

Val combine(Combiner combiner, Val a, Val b) {
  return combiner == Replace ? b : binary(functionOf(combiner), a, b);
}

static Tensor withAxesLast(const Tensor &x, IntsRef axes, DType dtype) {
  return x.transpose(join(otherAxes(axes, x.rank()), axes)).cast(dtype).dense();
}

static Factors reductionFactors(mlir::Operation *op, IntsRef axes, Factors::Kind kind,
                                Combiner combiner) {
  Factors factors(op);
  Val x = op->getOperand(0);
  bool keepsAxes = factors.results[0].size() == x.rank();
  for (int64_t axis = 0, kept = 0; axis < x.rank(); ++axis) {
    bool isReduced = llvm::is_contained(axes, axis);
    factors.operands[0][axis] =
        factors.add(x.dim(axis), isReduced ? kind : Factors::Kind::Parallel, combiner);
    if (!isReduced)
      factors.results[0][keepsAxes ? axis : kept++] = factors.operands[0][axis];
  }
  return factors;
}

Val reduce(Combiner combiner, Val x, IntsRef axes, bool keepAxes) {
  // Folding would turn a weight into a recipe for a copy of itself.
  if (axes.empty())
    return x;
  return emit<ReduceOp>(x, combiner, normalizeAxes(axes, x.rank()), keepAxes);
}

Specs ReduceOp::infer(Shapes op) {
  Spec x = op.getInput(), result(x.dtype, {});
  requireCombiner(op.getCombiner(), {Sum, Prod, Max, Min, Mean}, x);
  requireAxes(op.getAxes(), x);
  for (auto [axis, dim] : llvm::enumerate(x.shape))
    if (bool isReduced = llvm::is_contained(op.getAxes(), axis); !isReduced || op.getKeepAxes())
      result.shape.push_back(isReduced ? 1 : dim);
  if (!x.values.empty() && product(result.shape) == 1 && op.getCombiner() == Prod)
    result.values = {product(x.values)};
  return result;
}

Tensor ReduceOp::evaluate(Args op, const Spec &spec) {
  Combiner combiner = op.getCombiner();
  int64_t length = elementCount(pick(op.getInput().shape(), op.getAxes()));
  if (spec.dtype == DType::F32 && (combiner == Sum || combiner == Mean) && op.getInput().size() > 0)
    return sumFloats(op.getInput(), op.getAxes(), combiner == Mean ? length : 1)
        .reshape(spec.sizes());
  if (spec.dtype == DType::F32 && (combiner == Max || combiner == Min) && op.getInput().size() > 0)
    return extremeFloats(withAxesLast(op.getInput(), op.getAxes(), DType::F32), length,
                         combiner == Max)
        .reshape(spec.sizes());
  return visitComputeType(isFloat(spec.dtype) ? DType::F64 : spec.dtype, [&]<typename T>() {
    Tensor rows = withAxesLast(op.getInput(), op.getAxes(), dtypeOf<T>);
    Tensor result = Tensor::empty(dtypeOf<T>, spec.sizes());
    T start = identityOf(combiner, spec.dtype).template toVector<T>().front();
    const T *row = rows.values<T>().data();
    for (T &out : result.values<T>()) {
      out = std::accumulate(row, row + length, start, scalarCombiner<T>(combiner));
      if (combiner == Mean && (length > 0 || !std::is_integral_v<T>))
        out = out / T(length);
      row += length;
    }
    return result.cast(spec.dtype);
  });
}

Replacement ReduceOp::simplify() {
  Val x = getInput();
  if (llvm::all_of(getAxes(), [&](int64_t axis) { return x.dim(axis) == 1; }))
    return getKeepAxes() ? x : squeeze(x, getAxes());
  if (!llvm::is_contained(pick(x.shape(), getAxes()), 0))
    return {};
  Val none = constant(identityOf(getCombiner(), x.dtype()));
  Sizes shape = x.sizes();
  for (int64_t axis : getAxes())
    shape[axis] = 1;
  Val kept = broadcast(getCombiner() == Mean && !isInteger(x.dtype()) ? none / none : none, shape);
  return getKeepAxes() ? kept : squeeze(kept, getAxes());
}

Factors ReduceOp::getFactors() {
  return reductionFactors(*this, getAxes(), Factors::Kind::Reduced, getCombiner());
}

Replacement ReduceOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return reduce(getCombiner(), data[0], map.newAxes(getAxes()), true);
}

/// Combines the two halves of `axis` until one element is left.
static Val reduceByHalving(Combiner combiner, Val x, int64_t axis) {
  Val none = constant(identityOf(combiner, x.dtype()));
  auto halve = [&](Val part) {
    Size size = part.size(axis), half = larger(ceilDiv(size, 2), 1);
    part = padAxis(part, axis, 0, half * 2 - size, none);
    return combine(combiner, sliceAxis(part, axis, 0, half), sliceAxis(part, axis, half, half));
  };
  if (!x.dim(axis).isStatic()) {
    auto isLong = [&](ArrayRef<Val> parts) { return notEqual(parts[0].size(axis).val(), 1); };
    return sliceAxis(
        whileLoop(x, isLong, [&](ArrayRef<Val> parts) { return Vals(halve(parts[0])); })[0], axis,
        0, 1);
  }
  while (x.dim(axis) != 1)
    x = halve(x);
  return x;
}

Replacement ReduceOp::decompose() {
  Val x = getInput();
  DType dtype = x.dtype();
  if (getCombiner() == Mean) {
    DType wide = isInteger(dtype) ? integerType(64, isSigned(dtype)) : accumulatorOf(dtype);
    Size count = x.count(getAxes());
    Val sum = reduce(Sum, lathe::cast(x, wide), getAxes(), getKeepAxes());
    return lathe::cast(sum / (isInteger(dtype) ? larger(count, 1) : count).val(wide), dtype);
  }
  for (int64_t axis : getAxes())
    x = reduceByHalving(getCombiner(), x, axis);
  return getKeepAxes() ? x : squeeze(x, getAxes());
}

Val argReduce(Combiner maxOrMin, Val x, int64_t axis) {
  return emit<ArgReduceOp>(x, maxOrMin, normalizeAxis(axis, x.rank()));
}

Specs ArgReduceOp::infer(Shapes op) {
  Spec x = op.getInput();
  requireCombiner(op.getCombiner(), {Max, Min}, x);
  requireAxis(op.getAxis(), x);
  LATHE_REQUIRE(x.dim(op.getAxis()) != 0, "an empty axis has no extreme element");
  return Spec(DType::I32, pick(x.shape, otherAxes(op.getAxis(), x.rank())));
}

Tensor ArgReduceOp::evaluate(Args op, const Spec &spec) {
  Tensor x = op.getInput(), result = Tensor::empty(DType::I32, spec.sizes());
  int64_t length = x.dim(op.getAxis());
  bool findsMax = op.getCombiner() == Max;
  visitComputeType(x.dtype(), [&]<typename T>() {
    if constexpr (!kIsComplex<T>) {
      Tensor rows = withAxesLast(x, op.getAxis(), dtypeOf<T>);
      const T *row = rows.values<T>().data();
      auto loses = [&](T best, T next) {
        return best == best && (next != next || (findsMax ? next > best : next < best));
      };
      for (int32_t &out : result.values<int32_t>()) {
        out = std::max_element(row, row + length, loses) - row;
        row += length;
      }
    }
  });
  return result;
}

Factors ArgReduceOp::getFactors() {
  return reductionFactors(*this, getAxis(), Factors::Kind::Whole, getCombiner());
}

Replacement ArgReduceOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  int64_t axis = map.newAxis(getAxis());
  return expandAxes(argReduce(getCombiner(), data[0], axis), axis);
}

Replacement ArgReduceOp::decompose() {
  Val x = getInput();
  Size size = x.size(getAxis());
  if (size == 1)
    return zeros(DType::I32, pick(x.sizes(), otherAxes(getAxis(), x.rank())));
  Val wins = equal(x, reduce(getCombiner(), x, getAxis(), true));
  if (isFloat(x.dtype()))
    wins = wins | isNan(x);
  return reduce(Min, select(wins, iota(size, getAxis(), x.rank()), (size - 1).val()), getAxis());
}

Val scan(Combiner combiner, Val x, int64_t axis, bool exclusive, bool backwards) {
  return emit<ScanOp>(x, combiner, normalizeAxis(axis, x.rank()), exclusive, backwards);
}

Specs ScanOp::infer(Shapes op) {
  Spec x = op.getInput();
  requireCombiner(op.getCombiner(), {Sum, Prod, Max, Min}, x);
  requireAxis(op.getAxis(), x);
  return Spec(x.dtype, x.shape);
}

Tensor ScanOp::evaluate(Args op, const Spec &spec) {
  int64_t axis = op.getAxis();
  Ints mirrored = op.getBackwards() ? Ints{axis} : Ints();
  return visitComputeType(spec.dtype, [&]<typename T>() {
    Tensor rows = withAxesLast(op.getInput().reverse(mirrored), axis, dtypeOf<T>);
    Tensor result = Tensor::empty(dtypeOf<T>, rows.shape());
    T start = identityOf(op.getCombiner(), spec.dtype).template toVector<T>().front();
    auto step = scalarCombiner<T>(op.getCombiner());
    T *in = rows.values<T>().data(), *out = result.values<T>().data();
    for (int64_t at = 0, end = rows.size(), length = rows.dim(-1); at < end; at += length)
      op.getExclusive() ? std::exclusive_scan(in + at, in + at + length, out + at, start, step)
                        : std::inclusive_scan(in + at, in + at + length, out + at, step);
    return result.cast(spec.dtype).transpose(movingAxis(rows.rank(), -1, axis)).reverse(mirrored);
  });
}

Factors ScanOp::getFactors() { return Factors::aligned(*this, getAxis()); }

Replacement ScanOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return scan(getCombiner(), data[0], map.newAxis(getAxis()), getExclusive(), getBackwards());
}

/// Combines with a copy that is shifted by 1, 2, 4, ... places.
Replacement ScanOp::decompose() {
  Val x = getInput(), none = constant(identityOf(getCombiner(), x.dtype()));
  int64_t axis = getAxis();
  Size size = x.size(axis);
  auto shifted = [&](Val values, const Size &by) {
    return getBackwards() ? sliceAxis(padAxis(values, axis, 0, by, none), axis, by, size)
                          : sliceAxis(padAxis(values, axis, by, 0, none), axis, 0, size);
  };
  if (getExclusive())
    x = shifted(x, 1);
  if (size.isStatic()) {
    for (int64_t by = 1; by < size.value(); by *= 2)
      x = combine(getCombiner(), shifted(x, by), x);
    return x;
  }
  return whileLoop(
      {x, scalarOf(DType::I32, 1)}, [&](ArrayRef<Val> now) { return less(now[1], size.val()); },
      [&](ArrayRef<Val> now) {
        return Vals{combine(getCombiner(), shifted(now[0], Size(now[1])), now[0]), now[1] * 2};
      })[0];
}

} // namespace lathe
