// Ops that order: sort and top_k.
#include "ir/ops/Kernels.h"

namespace lathe {

/// The first `count` values and indices of a sort along the last axis.
static Tensors sortRows(const Tensor &x, bool descending, int64_t count) {
  Ints shape(x.shape());
  shape.back() = count;
  Tensor indices = Tensor::empty(DType::I32, shape);
  return visitComputeType(x.dtype(), [&]<typename T>() {
    Tensor rows = x.cast(dtypeOf<T>).dense(), values = Tensor::empty(dtypeOf<T>, shape);
    if constexpr (!kIsComplex<T>) {
      auto isBelow = [](T a, T b) { return a < b || (a == a && b != b); };
      const T *row = rows.values<T>().data();
      for (int64_t at = 0, end = values.size(); at < end; at += count, row += x.dim(-1)) {
        Ints order = range(x.dim(-1));
        std::partial_sort(order.begin(), order.begin() + count, order.end(),
                          [&](int64_t i, int64_t j) {
                            T first = row[descending ? j : i], second = row[descending ? i : j];
                            return isBelow(first, second) || (i < j && !isBelow(second, first));
                          });
        order.truncate(count);
        llvm::copy(order, &indices.values<int32_t>()[at]);
        llvm::copy(pick(row, order), &values.values<T>()[at]);
      }
    }
    return Tensors{values.cast(x.dtype()), indices};
  });
}

/// Signed integers in the order of `x`.
static Val orderedKeys(Val x) {
  DType dtype = x.dtype(), key = holdsAllOf(DType::I32, dtype) || holdsAllOf(DType::F32, dtype)
                                     ? DType::I32
                                     : DType::I64;
  if (dtype == DType::U64)
    return bitcast(x, key) ^ constant(Tensor::lowest(key));
  if (!isFloat(dtype))
    return cast(x, key);
  // A float's bits are a sign and a magnitude.
  Val bits = bitcast(cast(x, accumulatorOf(dtype)), key);
  Val ordered = select(less(bits, 0), constant(Tensor::lowest(key)) - min(bits, 0), bits);
  return select(isNan(x), constant(Tensor::highest(key)), ordered);
}

Vals sort(Val x, int64_t axis, bool descending) {
  return emitAll<SortOp>(2, x, normalizeAxis(axis, x.rank()), descending);
}

Specs SortOp::infer(Shapes op) {
  Spec x = op.getInput();
  requireType(x, kOrdered, "values to sort");
  requireAxis(op.getAxis(), x);
  return {Spec(x.dtype, x.shape), Spec(DType::I32, x.shape)};
}

Tensors SortOp::evaluate(Args op, const Spec &) {
  Tensor x = op.getInput();
  Ints perm = movingAxis(x.rank(), op.getAxis(), -1);
  Tensors results = sortRows(x.transpose(perm), op.getDescending(), x.dim(op.getAxis()));
  for (Tensor &result : results)
    result = result.transpose(inversePermutation(perm));
  return results;
}

Factors SortOp::getFactors() { return Factors::aligned(*this, getAxis()); }

Replacement SortOp::rearranged(ArrayRef<Val> data, const AxisMap &map) {
  return sort(data[0], map.newAxis(getAxis()), getDescending());
}

/// top_k of integers.
Replacement SortOp::decompose() {
  Val x = moveAxis(getInput(), getAxis(), -1), keys = orderedKeys(x);
  Val order = topK(getDescending() ? keys : -1 - keys, x.size(-1))[1];
  return Vals{moveAxis(gather(x, order, -1, x.rank() - 1), -1, getAxis()),
              moveAxis(order, -1, getAxis())};
}

Vals topK(Val x, const Size &count) { return emitAll<TopKOp>(2, x, count.vector()); }

Specs TopKOp::infer(Shapes op) {
  Spec x = op.getInput();
  requireType(x, kOrdered, "values to sort");
  requireMinRank(x, 1, "the operand");
  Dim count = perAxis(op.getCount(), 1, "the count").front();
  LATHE_REQUIRE(!x.dim(-1).isStatic() || count.value() <= x.dim(-1).value(),
                "{0} has no {1} largest elements", typeText(x), count.value());
  x.shape.back() = count;
  return {Spec(x.dtype, x.shape), Spec(DType::I32, x.shape)};
}

Tensors TopKOp::evaluate(Args op, const Spec &result) {
  return sortRows(op.getInput(), true, result.dim(-1).value());
}

Factors TopKOp::getFactors() { return Factors::aligned(*this, Val(getInput()).rank() - 1); }

Replacement TopKOp::decompose() {
  Vals results = sort(getInput(), -1, true);
  for (Val &result : results)
    result = sliceAxis(result, -1, 0, Size(Val(getCount())));
  return results;
}

} // namespace lathe
