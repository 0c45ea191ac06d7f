#include "formats/hlo/Format.h"
#include "formats/tf/lower/ops/Layout.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/LinearAlgebra.h"
#include "formulas/Rearranging.h"
#include "formulas/StridedSlice.h"
#include "ir/dialect/MeshOps.h"

namespace lathe::tf {
namespace {

Val transposed(const Node &n) {
  Ints perm = n.intsOperand(1);
  for (int64_t &axis : perm)
    axis = normalizeAxis(axis, n[0].rank());
  return transpose(n[0], perm);
}

Vals splitByLengths(const Node &n) {
  return usedResults(n, Split::byLengths(n[0], n.intOperand(2), n.sizesOperand(1, n.numResults())));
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
  for (auto [axis, shift] : llvm::zip(axes, n.sizesOperand(1, axes.size())))
    x = roll(x, axis, shift);
  return x;
}

Val padded(const Node &n, const Operand &fill, PadMode mode) {
  auto [low, high] = Margins::ofPairs(n.ranked(1, 2), n[0].rank());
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
  Sizes starts = Places(n[1]), sizes = n.sizesOperand(2, x.rank());
  LATHE_REQUIRE(starts.size() == x.rank(), "it needs a start for each axis");
  for (int64_t axis : range(x.rank()))
    starts[axis] = clampStart(starts[axis], sizes[axis], x.size(axis));
  return slice(x, starts, sizes);
}

template <Val (*move)(Val, int64_t)> Val movedBlocks(const Node &n) {
  Layout layout(n, 4);
  return layout.restore(move(layout.toChannelsLast(n[0]), n.integer("block_size")));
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
      {"Unpack",
       [](const Node &n) {
         return usedResults(n, Split::unstacked(n[0], n.integer("axis", 0), n.numResults()));
       }},
      {"Split",
       [](const Node &n) {
         return usedResults(n, Split::evenly(n[1], n.intOperand(0), n.numResults()));
       }},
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
      {"XlaDynamicUpdateSlice",
       [](const Node &n) { return updateSlice(n[0], n[1], Places(n[2])); }},
      {"DepthToSpace", movedBlocks<depthToSpace>},
      {"SpaceToDepth", movedBlocks<spaceToDepth>},
      {"SpaceToBatch", [](const Node &n) { return padIntoBatch(n[0], squareBlock(n), n[1]); }},
      {"BatchToSpace", [](const Node &n) { return cropOutOfBatch(n[0], squareBlock(n), n[1]); }},
      {"SpaceToBatchND", [](const Node &n) { return padIntoBatch(n[0], n.intsOperand(1), n[2]); }},
      {"BatchToSpaceND",
       [](const Node &n) { return cropOutOfBatch(n[0], n.intsOperand(1), n[2]); }},
      // These say where a value should lie, which changes no result.
      {"CopyToMesh", [](const Node &n) { return n[0]; }},
      {"RelayoutLike", [](const Node &n) { return withLayoutOf(n[0], n[1]); }},
      {"XlaSharding",
       [](const Node &n) {
         return hlo::withSharding(n[0], n.text("_XlaSharding", n.text("sharding", "")),
                                  n.integers("unspecified_dims", Ints()));
       }},
  };
}

} // namespace lathe::tf
