// Attention of a few queries over a long cache, where moving the cache costs more than the product.
#include "ir/dialect/Ops.h"
#include "passes/attention/Repeated.h"
#include "passes/loops/ReplaceEach.h"
#include "passes/loops/Sequences.h"

namespace lathe {
namespace {

/// [..., groups * copies, ..., m, k] x repeated = [..., groups, ..., copies * m, k] x heads
Val groupHeads(Val a, bool transposesA, Val b, bool transposesB) {
  if (BinaryOp scaled = definedBy(b, Binary::Mul); scaled && Val(scaled.getRhs()).rank() == 0)
    return groupHeads(a * scaled.getRhs(), transposesA, scaled.getLhs(), transposesB);
  auto moved = b.getDefiningOp<TransposeOp>();
  std::optional<Repeated> repeated = repeatedIn(moved ? Val(moved.getInput()) : b);
  if (!repeated || a.rank() != b.rank())
    return {};
  auto [heads, axis, copies] = *repeated;
  if (moved) {
    heads = transpose(heads, moved.getPerm());
    axis = inversePermutation(moved.getPerm())[axis];
  }
  if (axis >= a.rank() - 2 || a.dim(axis) != b.dim(axis))
    return {};
  a = transposesA ? moveAxis(a, -1, -2) : a;
  Sizes sizes = a.sizes();
  int64_t groups = a.shape()[axis] / copies, rows = a.rank() - 2;
  Sizes grouped = sizes.with(axis, groups);
  Val split = reshape(a, join(grouped.sub(0, axis + 1), Sizes{copies}, sizes.sub(axis + 1)));
  Val y = matmul(reshape(moveAxis(split, axis + 1, rows), grouped.with(rows, sizes[rows] * copies)),
                 heads, false, transposesB);
  Sizes result = y.sizes();
  y = reshape(y, join(result.sub(0, rows), Sizes{copies, sizes[rows], result.back()}));
  return reshape(moveAxis(y, rows, axis + 1),
                 result.with(axis, sizes[axis]).with(rows, sizes[rows]));
}

/// XNNPACK copies the right operand of a product into an arrangement of its own. For a single row
/// that and a transposition take twice as long as to multiply elementwise and sum.
Val multiplyInPlace(Val a, bool transposesA, Val b, bool transposesB) {
  constexpr int64_t kMinElements = 4 << 10, kMaxRank = 5;
  auto moved = b.getDefiningOp<TransposeOp>();
  if (!moved || !b.hasOneUse() || b.dtype() != DType::F32 || a.rank() != b.rank() ||
      b.rank() > kMaxRank || a.dim(transposesA ? -1 : -2) != 1 ||
      (b.isStatic() && elementCount(b.shape()) < kMinElements) ||
      ArrayRef<Dim>(a.dims()).drop_back(2) != ArrayRef<Dim>(b.dims()).drop_back(2))
    return {};
  Val row = transposesA == transposesB ? moveAxis(a, -1, -2) : a;
  IntsRef perm = moved.getPerm();
  Val terms = Val(moved.getInput()) * transpose(row, inversePermutation(perm));
  Val sums = reduce(Combiner::Sum, terms, perm.end()[transposesB ? -1 : -2], true);
  sums = transpose(sums, perm);
  return transposesB ? moveAxis(sums, -1, -2) : sums;
}

/// `rule` with the cache on either side, as a b = (b' a')'.
template <Val (*rule)(Val, bool, Val, bool)> Replacement onEitherSide(MatMulOp op) {
  if (Val y = rule(op.getLhs(), op.getTransposeLhs(), op.getRhs(), op.getTransposeRhs()))
    return y;
  Val swapped = rule(op.getRhs(), !op.getTransposeRhs(), op.getLhs(), !op.getTransposeLhs());
  return swapped ? moveAxis(swapped, -1, -2) : swapped;
}

} // namespace

bool groupQueryHeads(mlir::Operation *root) { return replaceEach(root, onEitherSide<groupHeads>); }

bool multiplyCachesInPlace(mlir::Operation *root) {
  return replaceEach(root, onEitherSide<multiplyInPlace>);
}

} // namespace lathe
