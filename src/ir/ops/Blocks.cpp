// Ops that move blocks of an image into its channels or its batch, and back.
#include "ir/ops/Kernels.h"

namespace lathe {
namespace {

/// Each of these ops is a reshape to `split`, a transposition, and a reshape to `merged`. N is the
/// kind of number: Dim for the shape rule and the kernel, and Size for the decomposition.
template <typename N> struct Shuffle {
  SmallVector<N, 6> split, merged;
  Ints perm;
};

template <typename N> Shuffle<N> fromDepth(ArrayRef<N> x, int64_t block) {
  N depth = x[3] / (block * block);
  return {{x[0], x[1], x[2], block, block, depth},
          {x[0], x[1] * block, x[2] * block, depth},
          {0, 1, 3, 2, 4, 5}};
}

template <typename N> Shuffle<N> toDepth(ArrayRef<N> x, int64_t block) {
  N height = x[1] / block, width = x[2] / block;
  return {{x[0], height, block, width, block, x[3]},
          {x[0], height, width, x[3] * (block * block)},
          {0, 1, 3, 2, 4, 5}};
}

template <typename N> Shuffle<N> toBatch(ArrayRef<N> x, IntsRef block) {
  Shuffle<N> shuffle{{x[0]}, {x[0] * elementCount(block)}, {}};
  Ints kept{0};
  for (auto [size, step] : llvm::zip(x.drop_front(), block)) {
    kept.push_back(shuffle.split.size());
    shuffle.perm.push_back(shuffle.split.size() + 1);
    shuffle.split.append({size / step, step});
    shuffle.merged.push_back(size / step);
  }
  ArrayRef<N> rest = x.drop_front(1 + block.size());
  shuffle.perm =
      join(shuffle.perm, kept, range(shuffle.split.size(), shuffle.split.size() + rest.size()));
  shuffle.split.append(rest.begin(), rest.end());
  shuffle.merged.append(rest.begin(), rest.end());
  return shuffle;
}

template <typename N> Shuffle<N> fromBatch(ArrayRef<N> x, IntsRef block) {
  SmallVector<N, 6> result(x);
  result[0] = x[0] / elementCount(block);
  for (auto [size, step] : llvm::zip(llvm::drop_begin(result), block))
    size = size * step;
  Shuffle<N> inverse = toBatch<N>(result, block);
  return {pick(inverse.split, inverse.perm), result, inversePermutation(inverse.perm)};
}

Spec inferShuffled(const Spec &x, const Shuffle<Dim> &shuffle) {
  LATHE_REQUIRE(!differs(product(x.shape), product(shuffle.split)),
                "{0} is no whole number of blocks", typeText(x));
  return {x.dtype, shuffle.merged};
}

Tensor shuffled(const Tensor &x, const Shuffle<Dim> &shuffle) {
  return x.reshape(valuesOf(shuffle.split))
      .transpose(shuffle.perm)
      .dense()
      .reshape(valuesOf(shuffle.merged));
}

Val shuffled(Val x, const Shuffle<Size> &shuffle) {
  return reshape(transpose(reshape(x, shuffle.split), shuffle.perm), shuffle.merged);
}

void requireBlocks(IntsRef block) {
  for (int64_t size : block)
    LATHE_REQUIRE(size > 0 && llvm::isUInt<20>(size), "a block cannot have the size {0}", size);
}

template <typename Shapes> Spec checkedImage(Shapes op) {
  requireBlocks(op.getBlock());
  requireRank(op.getInput(), 4, "the image");
  return op.getInput();
}

template <typename Shapes> Spec checkedBatch(Shapes op) {
  requireBlocks(op.getBlock());
  requireMinRank(op.getInput(), 1 + op.getBlock().size(), "the image");
  return op.getInput();
}

Dims dimsOf(const Tensor &x) { return Dims(x.shape().begin(), x.shape().end()); }

} // namespace

Val depthToSpace(Val x, int64_t block) { return emit<DepthToSpaceOp>(x, block); }
Specs DepthToSpaceOp::infer(Shapes op) {
  return inferShuffled(op.getInput(), fromDepth<Dim>(checkedImage(op).shape, op.getBlock()));
}
Tensor DepthToSpaceOp::evaluate(Args op, const Spec &) {
  return shuffled(op.getInput(), fromDepth<Dim>(dimsOf(op.getInput()), op.getBlock()));
}
Replacement DepthToSpaceOp::decompose() {
  return shuffled(getInput(), fromDepth<Size>(Val(getInput()).sizes(), getBlock()));
}
Factors DepthToSpaceOp::getFactors() { return Factors::aligned(*this, {1, 2, 3}); }

Val spaceToDepth(Val x, int64_t block) { return emit<SpaceToDepthOp>(x, block); }
Specs SpaceToDepthOp::infer(Shapes op) {
  return inferShuffled(op.getInput(), toDepth<Dim>(checkedImage(op).shape, op.getBlock()));
}
Tensor SpaceToDepthOp::evaluate(Args op, const Spec &) {
  return shuffled(op.getInput(), toDepth<Dim>(dimsOf(op.getInput()), op.getBlock()));
}
Replacement SpaceToDepthOp::decompose() {
  return shuffled(getInput(), toDepth<Size>(Val(getInput()).sizes(), getBlock()));
}
Factors SpaceToDepthOp::getFactors() { return Factors::aligned(*this, {1, 2, 3}); }

Val spaceToBatch(Val x, IntsRef block) { return emit<SpaceToBatchOp>(x, block); }
Specs SpaceToBatchOp::infer(Shapes op) {
  return inferShuffled(op.getInput(), toBatch<Dim>(checkedBatch(op).shape, op.getBlock()));
}
Tensor SpaceToBatchOp::evaluate(Args op, const Spec &) {
  return shuffled(op.getInput(), toBatch<Dim>(dimsOf(op.getInput()), op.getBlock()));
}
Replacement SpaceToBatchOp::decompose() {
  return shuffled(getInput(), toBatch<Size>(Val(getInput()).sizes(), getBlock()));
}

Val batchToSpace(Val x, IntsRef block) { return emit<BatchToSpaceOp>(x, block); }
Specs BatchToSpaceOp::infer(Shapes op) {
  return inferShuffled(op.getInput(), fromBatch<Dim>(checkedBatch(op).shape, op.getBlock()));
}
Tensor BatchToSpaceOp::evaluate(Args op, const Spec &) {
  return shuffled(op.getInput(), fromBatch<Dim>(dimsOf(op.getInput()), op.getBlock()));
}
Replacement BatchToSpaceOp::decompose() {
  return shuffled(getInput(), fromBatch<Size>(Val(getInput()).sizes(), getBlock()));
}

} // namespace lathe
