#include "formats/tflite/kernels/Xnnpack.h"
#include "formats/tflite/tune/Rules.h"
#include "ir/dialect/Ops.h"

namespace lathe::tflite {
namespace {

/// Whether `op` gives enough floats to matter. One on quantized tensors has to stay one operator.
bool isWorthRespelling(mlir::Operation *op) {
  constexpr int64_t kFewestElements = 4096;
  Val y = op->getResult(0);
  return y.dtype() == DType::F32 && !llvm::is_contained(y.shape(), 0) &&
         (!y.isStatic() || elementCount(y.shape()) >= kFewestElements) &&
         llvm::none_of(op->getOperands(),
                       [](Val x) { return bool(x.getDefiningOp<DequantizeOp>()); });
}

/// Two levels copy everything twice, which is still quicker than leaving the delegate's threads.
Val concatInGroups(ConcatOp op) {
  constexpr int64_t kMost = writer::kXnnpackConcatInputs;
  Vals parts(op.getInputs()), groups;
  if (parts.size() <= kMost || parts.size() > kMost * kMost)
    return {};
  for (ArrayRef<Val> rest = parts; !rest.empty();) {
    size_t left = kMost - groups.size();
    size_t count = rest.size() <= left ? 1 : std::min<size_t>(kMost, rest.size() - left + 1);
    groups.push_back(concat(rest.take_front(count), op.getAxis()));
    rest = rest.drop_front(count);
  }
  return concat(groups, op.getAxis());
}

Val powerByProducts(BinaryOp op) {
  Val x = op.getLhs();
  std::optional<double> exponent = Val(op.getRhs()).splat();
  if (op.getFunction() != Binary::Pow || x.dims() != Val(op.getResult()).dims())
    return {};
  return exponent == 3    ? square(x) * x
         : exponent == 4  ? square(square(x))
         : exponent == -1 ? 1 / x
                          : Val();
}

Val clampByBounds(ClampOp op) {
  return op.getMin() == 0 && op.getMax() == 1 ? op.decompose()->front() : Val();
}

} // namespace

/// A strided axis becomes two, of which the second is cut to one place.
Replacement unstrideSlices(mlir::Operation *op) {
  // XNNPACK copies each run of elements by a call.
  constexpr int64_t kShortestRun = 8;
  auto cut = dyn_cast<SliceOp>(op);
  if (!cut || llvm::all_of(cut.getStrides(), [](int64_t stride) { return stride == 1; }) ||
      !isWorthRespelling(op))
    return {};
  Val x = cut.getInput(), y = cut.getResult();
  std::optional<Ints> starts = Val(cut.getStarts()).ints();
  IntsRef strides = cut.getStrides();
  // An unknown batch that stays whole is spelled -1.
  int64_t batchAxes = !x.dim(0).isStatic() && x.dim(0) == y.dim(0) && strides[0] == 1;
  Ints shape(x.shape());
  if (!starts || llvm::count(join(shape, y.shape()), kUnknown) != 2 * batchAxes)
    return {};
  for (auto [axis, stride] : llvm::enumerate(strides))
    if (stride > 1 &&
        (shape[axis] % stride != 0 || elementCount(y.shape().drop_front(axis + 1)) < kShortestRun))
      return {};
  for (int64_t axis : range(batchAxes, x.rank())) {
    int64_t start = (*starts)[axis], count = y.shape()[axis], stride = strides[axis];
    int64_t outer = batchAxes ? -1 : elementCount(IntsRef(shape).take_front(axis));
    int64_t inner = elementCount(IntsRef(shape).drop_front(axis + 1));
    if (count != shape[axis])
      x = slice(reshape(x, {outer, shape[axis] / stride, stride, inner}),
                {0, start / stride, start % stride, 0}, {outer, count, 1, inner});
    shape[axis] = count;
  }
  llvm::replace(shape, kUnknown, int64_t{-1});
  return reshape(x, shape);
}

Replacement stayDelegated(mlir::Operation *op) {
  if (!isa<ConcatOp, BinaryOp, ClampOp>(op) || !isWorthRespelling(op))
    return {};
  return llvm::TypeSwitch<mlir::Operation *, Replacement>(op)
      .Case<ConcatOp>(concatInGroups)
      .Case<BinaryOp>(powerByProducts)
      .Case<ClampOp>(clampByBounds);
}

} // namespace lathe::tflite
