// Ops that read or write at indices: gather, gather_nd and scatter.
#include "ir/ops/Kernels.h"
#include "ir/ops/ScalarCombiner.h"

namespace lathe {

static Val asIndices(Val indices) {
  requireType(indices.spec(), kInteger, "indices");
  return cast(indices, holdsAllOf(DType::I32, indices.dtype()) ? DType::I32 : DType::I64);
}

static void requireIndices(const Spec &indices) {
  LATHE_REQUIRE(indices.dtype == DType::I32 || indices.dtype == DType::I64,
                "indices must be int32 or int64, not {0}", nameOf(indices.dtype));
}

static void requireInRange(int64_t index, int64_t size) {
  LATHE_REQUIRE(index >= 0 && index < size, "the index {0} is not in [0, {1})", index, size);
}

/// Row `rows[i]` of `x`, read as a matrix with rows of `length`, for each i.
static Tensor takeRows(const Tensor &x, int64_t length, IntsRef rows, IntsRef shape) {
  Tensor result = Tensor::empty(x.dtype(), shape);
  int64_t bytes = length * byteWidth(x.dtype());
  char *out = result.data();
  x.withBytes([&](StringRef source) {
    for (int64_t row : rows)
      out = std::copy_n(source.data() + row * bytes, bytes, out);
  });
  return result;
}

static Tensor gatherTensor(const Tensor &x, IntsRef indices, int64_t axis, int64_t batchAxes,
                           IntsRef shape) {
  if (elementCount(shape) == 0)
    return Tensor::empty(x.dtype(), shape);
  int64_t batches = elementCount(x.shape().take_front(batchAxes));
  int64_t outer = elementCount(x.shape().take_front(axis)), count = indices.size() / batches;
  Ints rows;
  for (int64_t block = 0; block < outer; ++block) {
    for (int64_t index : indices.slice(block / (outer / batches) * count, count)) {
      requireInRange(index, x.dim(axis));
      rows.push_back(block * x.dim(axis) + index);
    }
  }
  return takeRows(x, elementCount(x.shape().drop_front(axis + 1)), rows, shape);
}

Tensor takeAlong(const Tensor &x, int64_t axis, IntsRef indices) {
  Ints shape(x.shape());
  shape[axis] = indices.size();
  return gatherTensor(x, indices, axis, 0, shape);
}

Val gather(Val x, Val indices, int64_t axis, int64_t batchAxes) {
  return emit<GatherOp>(x, asIndices(indices), normalizeAxis(axis, x.rank()), batchAxes);
}

Specs GatherOp::infer(Shapes op) {
  Spec x = op.getInput(), indices = op.getIndices();
  int64_t axis = op.getAxis(), batchAxes = op.getBatchAxes();
  requireIndices(indices);
  requireAxis(axis, x);
  LATHE_REQUIRE(batchAxes >= 0 && batchAxes <= std::min(axis, indices.rank()),
                "a gather along axis {0} cannot have {1} batch axes", axis, batchAxes);
  ArrayRef<Dim> dims = x.shape;
  Spec result(x.dtype, join(dims.take_front(axis), ArrayRef(indices.shape).drop_front(batchAxes),
                            dims.drop_front(axis + 1)));
  for (int64_t i = 0; i < batchAxes; ++i)
    result.shape[i] = unify(x.dim(i), indices.dim(i), "the batch sizes");
  return result;
}

Tensor GatherOp::evaluate(Args op, const Spec &result) {
  return gatherTensor(op.getInput(), op.getIndices().toVector<int64_t>(), op.getAxis(),
                      op.getBatchAxes(), result.sizes());
}

Replacement GatherOp::simplify() {
  Val x = getInput(), indices = getIndices();
  int64_t size = x.shape()[getAxis()];
  std::optional<Ints> index = indices.rank() == 0 ? indices.ints() : std::nullopt;
  if (index && index->front() >= 0 && index->front() < size)
    return pickAt(x, getAxis(), index->front());
  return {};
}

Factors GatherOp::getFactors() {
  Factors factors(*this);
  Dims shape = Val(getResult()).dims();
  int64_t axis = getAxis(), picked = Val(getIndices()).rank() - getBatchAxes();
  for (int64_t i = 0; i < shape.size(); ++i) {
    Factors::Axis factor = factors.results[0][i] = factors.add(shape[i]);
    if (i < axis || i >= axis + picked)
      factors.operands[0][i < axis ? i : i - picked + 1] = factor;
    if (i < getBatchAxes() || (i >= axis && i < axis + picked))
      factors.operands[1][i < axis ? i : i - axis + getBatchAxes()] = factor;
  }
  factors.operands[0][axis] = factors.add(Val(getInput()).dim(axis), Factors::Kind::Indexed);
  return factors;
}

/// A gather of a matrix's rows by a vector.
Replacement GatherOp::decompose() {
  Val x = getInput(), indices = getIndices();
  int64_t axis = getAxis(), batchAxes = getBatchAxes();
  if (axis == 0 && x.rank() <= 2 && indices.rank() == 1)
    return {};
  Sizes sizes = x.sizes(), picked = indices.sizes().sub(batchAxes);
  Size batch = sizes.sub(0, batchAxes).product(), outer = sizes.sub(batchAxes, axis).product();
  Size inner = sizes.sub(axis + 1).product(), count = picked.product();
  Val table = reshape(transpose(reshape(x, {batch, outer, sizes[axis], inner}), {0, 2, 1, 3}),
                      {batch * sizes[axis], outer * inner});
  Val rows = reshape(indices, {batch, count}) +
             lathe::cast(iota(batch, 0, 2) * sizes[axis].val(), indices.dtype());
  Val found = reshape(gather(table, reshape(rows, {batch * count})), {batch, count, outer, inner});
  return reshape(transpose(found, {0, 2, 1, 3}),
                 join(sizes.sub(0, axis), picked, sizes.sub(axis + 1)));
}

/// The shape of what the rows of `indices` pick from `x`.
static Dims pickedShape(const Spec &x, const Spec &indices) {
  requireIndices(indices);
  requireMinRank(indices, 1, "the indices");
  int64_t depth = indices.dim(-1).value();
  LATHE_REQUIRE(depth >= 0 && depth <= x.rank(), "{0} cannot index {1}", typeText(indices),
                typeText(x));
  return Dims(join(ArrayRef(indices.shape).drop_back(), ArrayRef(x.shape).drop_front(depth)));
}

/// For each row of `indices`, which row of `x` it means, or -1 if it is out of range.
static Ints rowNumbers(const Tensor &x, const Tensor &indices) {
  Ints flat = indices.toVector<int64_t>(), rows(elementCount(indices.shape().drop_back()));
  const int64_t *index = flat.data();
  for (int64_t &row : rows)
    for (int64_t size : x.shape().take_front(indices.dim(-1))) {
      row = row < 0 || *index < 0 || *index >= size ? -1 : row * size + *index;
      ++index;
    }
  return rows;
}

/// The same as a vector, for indices that are in range.
static Val rowNumbers(Val x, Val indices) {
  Size count = indices.sizes().sub(0, indices.rank() - 1).product();
  Val table = reshape(indices, {count, indices.shape().back()});
  Val rows = indices.shape().back() == 0 ? zeros(indices.dtype(), {count}) : pickAt(table, 1, 0);
  for (int64_t axis = 1; axis < indices.shape().back(); ++axis)
    rows = rows * x.size(axis).val(indices.dtype()) + pickAt(table, 1, axis);
  return rows;
}

/// The factors that gather_nd and scatter share. `picked` is the axes of the result or updates.
static void addIndexFactors(Factors &factors, Factors::Axes &picked, Val values, Val x,
                            Factors::Kind kind, Combiner combiner) {
  Factors::Axes &indices = factors.operands.back(), &whole = factors.operands.front();
  int64_t lead = indices.size() - 1, depth = x.rank() - (values.rank() - lead);
  for (int64_t axis = 0; axis < lead; ++axis)
    picked[axis] = indices[axis] = factors.add(values.dim(axis), kind, combiner);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    whole[axis] =
        factors.add(x.dim(axis), axis < depth ? Factors::Kind::Indexed : Factors::Kind::Parallel);
    if (axis >= depth)
      picked[lead + axis - depth] = whole[axis];
  }
}

Val gatherNd(Val x, Val indices) { return emit<GatherNdOp>(x, asIndices(indices)); }

Specs GatherNdOp::infer(Shapes op) {
  return Spec(op.getInput().dtype, pickedShape(op.getInput(), op.getIndices()));
}

Tensor GatherNdOp::evaluate(Args op, const Spec &result) {
  Tensor x = op.getInput();
  Ints rows = rowNumbers(x, op.getIndices());
  LATHE_REQUIRE(!llvm::is_contained(rows, -1), "an index is outside {0}", typeText(x));
  return takeRows(x, elementCount(x.shape().drop_front(op.getIndices().dim(-1))), rows,
                  result.sizes());
}

Replacement GatherNdOp::simplify() {
  Val indices = getIndices();
  return indices.dim(-1) == 1 ? gather(getInput(), squeeze(indices, -1)) : Val();
}

Factors GatherNdOp::getFactors() {
  Factors factors(*this);
  addIndexFactors(factors, factors.results[0], getResult(), getInput(), Factors::Kind::Parallel,
                  Combiner::Sum);
  return factors;
}

Replacement GatherNdOp::decompose() {
  Val x = getInput(), indices = getIndices();
  int64_t depth = indices.shape().back();
  Sizes sizes = x.sizes();
  Val table = reshape(x, {sizes.sub(0, depth).product(), sizes.sub(depth).product()});
  return reshape(gather(table, rowNumbers(x, indices)),
                 join(indices.sizes().sub(0, indices.rank() - 1), sizes.sub(depth)));
}

Val scatter(Combiner combiner, Val x, Val indices, Val updates, ScatterPromises promises) {
  Val result = emit<ScatterOp>(x, updates, asIndices(indices), combiner, promises.inRange,
                               promises.distinct);
  return llvm::is_contained(updates.shape(), 0) ? x : result;
}

Specs ScatterOp::infer(Shapes op) {
  using enum Combiner;
  Spec x = op.getInput(), needed(x.dtype, pickedShape(x, op.getIndices()));
  requireCombiner(op.getCombiner(), {Sum, Prod, Max, Min, Replace}, x);
  LATHE_REQUIRE(needed.fits(op.getUpdates()), "the updates must be {0}, not {1}", typeText(needed),
                typeText(op.getUpdates()));
  return Spec(x.dtype, x.shape);
}

Tensor ScatterOp::evaluate(Args op, const Spec &spec) {
  Tensor x = op.getInput();
  Ints rows = rowNumbers(x, op.getIndices());
  int64_t length = elementCount(x.shape().drop_front(op.getIndices().dim(-1)));
  return visitComputeType(spec.dtype, [&]<typename T>() {
    Tensor result = Tensor::empty(dtypeOf<T>, x.shape());
    result.assign(x.cast(dtypeOf<T>));
    Tensor updates = op.getUpdates().cast(dtypeOf<T>).dense();
    T *out = result.values<T>().data();
    const T *in = updates.values<T>().data();
    auto combine = scalarCombiner<T>(op.getCombiner());
    for (auto [position, row] : llvm::enumerate(rows))
      for (int64_t i = 0; row >= 0 && i < length; ++i)
        out[row * length + i] = combine(out[row * length + i], in[position * length + i]);
    return result.cast(spec.dtype);
  });
}

Factors ScatterOp::getFactors() {
  Factors factors(*this);
  auto kind = getCombiner() == Combiner::Replace ? Factors::Kind::Whole : Factors::Kind::Reduced;
  addIndexFactors(factors, factors.operands[1], getUpdates(), getInput(), kind, getCombiner());
  factors.results[0] = factors.operands[0];
  return factors;
}

/// One update at a time. Those that are dropped go to a spare row.
Replacement ScatterOp::decompose() {
  Val x = getInput(), indices = getIndices();
  Sizes sizes = x.sizes();
  int64_t depth = indices.shape().back();
  Size height = sizes.sub(0, depth).product(), length = sizes.sub(depth).product();
  Val rows = rowNumbers(x, indices);
  Size count = rows.size(0);
  Val bounds = lathe::cast(sizes.sub(0, depth).vector(), indices.dtype());
  Val inRange = reduce(Combiner::Min, greaterEqual(indices, 0) & less(indices, bounds), -1);
  rows = lathe::cast(select(reshape(inRange, {count}), rows, height.val(rows.dtype())), DType::I32);
  Val updates = reshape(getUpdates(), {count, length});
  Val start = padAxis(reshape(x, {height, length}), 0, 0, 1);
  Vals table = forLoop(count, start, [&](Val step, ArrayRef<Val> carried) {
    Size row(gather(rows, step));
    Val merged = combine(getCombiner(), sliceAxis(carried[0], 0, row, 1),
                         sliceAxis(updates, 0, Size(step), 1));
    return Vals(updateSlice(carried[0], merged, {row, 0}));
  });
  return reshape(sliceAxis(table[0], 0, 0, height), sizes);
}

} // namespace lathe
