#include "formats/tf/lower/ops/Layout.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/StridedSlice.h"

namespace lathe::tf {
namespace {

Val transposed(const Node &n) {
  Ints perm = n.intsOperand(1);
  for (int64_t &axis : perm)
    axis = normalizeAxis(axis, n[0].rank());
  return transpose(n[0], perm);
}

Vals unpacked(const Node &n) {
  int64_t axis = n.integer("axis", 0);
  unify(n[0].dim(axis), n.numResults(), "the number of tensors to unpack");
  return usedResults(n, [&](int64_t i) { return pickAt(n[0], axis, i); });
}

void requireWhole(Val x, int64_t axis, const Dim &total) {
  unify(x.dim(axis), total, "the length of an axis and of the pieces it is split into");
}

Vals splitEvenly(const Node &n) {
  int64_t axis = n.intOperand(0), count = n.numResults();
  LATHE_REQUIRE(count > 0, "a tensor cannot be split into no pieces");
  Size length = n[1].size(axis) / count;
  requireWhole(n[1], axis, length.dim() * count);
  return usedResults(n, [&](int64_t i) { return sliceAxis(n[1], axis, length * i, length); });
}

/// One length may be -1, for what the others leave.
Vals splitByLengths(const Node &n) {
  int64_t axis = n.intOperand(2);
  Sizes lengths = n.sizesOperand(1, n.numResults());
  int64_t rests = llvm::count(lengths, Size(-1));
  Size total = 0;
  for (const Size &length : lengths) {
    LATHE_REQUIRE(rests <= 1 && (!length.isStatic() || length.value() >= -1),
                  "of the lengths to split into, only one may be negative, and it must be -1");
    total = total + length;
  }
  Size rest = n[0].size(axis) - 1 - total;
  LATHE_REQUIRE(rests == 0 || !rest.isStatic() || rest.value() >= 0,
                "the lengths to split into are longer than the axis");
  Sizes starts{0};
  for (Size &length : lengths) {
    if (length == -1)
      length = rest;
    else if (!length.isStatic() && rests == 0)
      length = Size(select(less(length.val(), 0), rest.val(), length.val()));
    starts.push_back(starts.back() + length);
  }
  requireWhole(n[0], axis, starts.back().dim());
  return usedResults(n, [&](int64_t i) { return sliceAxis(n[0], axis, starts[i], lengths[i]); });
}

Val reversedByMask(const Node &n) {
  Ints axes;
  for (auto [axis, isReversed] : llvm::enumerate(n.constantOperand(1).toVector<int64_t>()))
    if (isReversed)
      axes.push_back(axis);
  return reverse(n[0], normalizeAxes(axes, n[0].rank()));
}

Val rolled(const Node &n) {
  Val x = n[0];
  Ints axes = n.intsOperand(2);
  for (auto [axis, shift] : llvm::zip(axes, n.sizesOperand(1, axes.size()))) {
    Size length = x.size(axis), moved = shift % larger(length, 1);
    if (length.isStatic() && moved.isStatic())
      x = concat({sliceAxis(x, axis, length - moved, moved), sliceAxis(x, axis, 0, length - moved)},
                 axis);
    else
      x = gather(x, floorMod(iota(length) - moved.val(), length.val()), axis);
  }
  return x;
}

Val padded(const Node &n, const Operand &fill, PadMode mode) {
  unify(n[1].dim(0), n[0].rank(), "the rank of a tensor and of its paddings");
  auto [low, high] = margins(n[1], n[0].rank());
  for (const Size &amount : join(low, high))
    LATHE_REQUIRE(!amount.isStatic() || amount.value() >= 0, "paddings must not be negative");
  return pad(n[0], low, high, fill, mode);
}

StridedSlice sliceOf(const Node &n) {
  auto mask = [&](StringRef name) { return n.integer(name, 0); };
  return {n[1],
          n[2],
          n[3],
          mask("begin_mask"),
          mask("end_mask"),
          mask("ellipsis_mask"),
          mask("new_axis_mask"),
          mask("shrink_axis_mask")};
}

Val clampedSlice(const Node &n) {
  Val x = n[0];
  Sizes starts = n.sizesOperand(1, x.rank()), sizes = n.sizesOperand(2, x.rank());
  for (int64_t axis : range(x.rank()))
    starts[axis] = smaller(larger(starts[axis], 0), x.size(axis) - sizes[axis]);
  return slice(x, starts, sizes);
}

template <Val (*move)(Val, int64_t)> Val movedBlocks(const Node &n) {
  Layout layout(n, 4);
  return layout.restore(move(layout.toChannelsLast(n[0]), n.integer("block_size")));
}

Val intoBatch(Val x, IntsRef block, Val paddings) {
  auto [low, high] = margins(paddings, x.rank(), 1);
  return spaceToBatch(pad(x, low, high), block);
}

Val outOfBatch(Val x, IntsRef block, Val crops) {
  Val whole = batchToSpace(x, block);
  auto [low, high] = margins(crops, x.rank(), 1);
  Sizes sizes = whole.sizes();
  for (int64_t axis : range(x.rank()))
    sizes[axis] = sizes[axis] - low[axis] - high[axis];
  return slice(whole, low, sizes);
}

Ints squareBlock(const Node &n) { return Ints(2, n.integer("block_size")); }

} // namespace

Rows movementRows() {
  return {
      {"Transpose", transposed},
      {"ConjugateTranspose", [](const Node &n) { return conjugate(transposed(n)); }},
      {"Concat", [](const Node &n) { return concat(n.operands(1), n.intOperand(0)); }},
      {"ConcatV2",
       [](const Node &n) { return concat(n.operands(0, 1), n.intOperand(n.numOperands() - 1)); }},
      {"Pack", [](const Node &n) { return stack(n.operands(), n.integer("axis", 0)); }},
      {"Unpack", unpacked},
      {"Split", splitEvenly},
      {"SplitV", splitByLengths},
      {"Tile", [](const Node &n) { return tile(n[0], n[1]); }},
      {"Reverse", reversedByMask},
      {"ReverseV2",
       [](const Node &n) { return reverse(n[0], normalizeAxes(n.intsOperand(1), n[0].rank())); }},
      {"ReverseSequence",
       [](const Node &n) {
         return reverseSequence(n[0], n[1], n.integer("seq_dim"), n.integer("batch_dim", 0));
       }},
      {"Roll", rolled},
      {"Pad", [](const Node &n) { return padded(n, 0, PadMode::Constant); }},
      {"PadV2", [](const Node &n) { return padded(n, n[2], PadMode::Constant); }},
      {"MirrorPad", [](const Node &n) { return padded(n, 0, mirrorMode(n)); }},
      {"Slice", [](const Node &n) { return slice(n[0], n[1], n[2]); }},
      {"StridedSlice", [](const Node &n) { return sliceOf(n).read(n[0]); }},
      {"TensorStridedSliceUpdate", [](const Node &n) { return sliceOf(n).write(n[0], n[4]); }},
      {"StridedSliceGrad",
       [](const Node &n) { return sliceOf(n).write(zeros(n[4].dtype(), n[0]), n[4]); }},
      {"XlaDynamicSlice", clampedSlice},
      {"XlaDynamicUpdateSlice", [](const Node &n) { return updateSlice(n[0], n[1], n[2]); }},
      {"DepthToSpace", movedBlocks<depthToSpace>},
      {"SpaceToDepth", movedBlocks<spaceToDepth>},
      {"SpaceToBatch", [](const Node &n) { return intoBatch(n[0], squareBlock(n), n[1]); }},
      {"BatchToSpace", [](const Node &n) { return outOfBatch(n[0], squareBlock(n), n[1]); }},
      {"SpaceToBatchND", [](const Node &n) { return intoBatch(n[0], n.intsOperand(1), n[2]); }},
      {"BatchToSpaceND", [](const Node &n) { return outOfBatch(n[0], n.intsOperand(1), n[2]); }},
      // These say where a value should lie, which changes no result.
      {"RelayoutLike CopyToMesh XlaSharding", [](const Node &n) { return n[0]; }},
  };
}

} // namespace lathe::tf
