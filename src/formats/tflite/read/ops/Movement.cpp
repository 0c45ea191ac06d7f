// Operators that join, cut, pad and reorder.
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Rearranging.h"
#include "formulas/StridedSlice.h"

namespace lathe::tflite::reading {

namespace {

Vals padWithConstant(Node &n) {
  Val x = n[0];
  auto [low, high] = Margins::ofPairs(n.stored(1), x.rank());
  return n.has(2) ? pad(x, low, high, scalar(n[2])) : pad(x, low, high);
}

Vals padWithMirror(Node &n) {
  Val x = n.moved();
  auto [low, high] = Margins::ofPairs(n.stored(1), x.rank());
  bool reflects = n.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  return pad(x, low, high, 0, reflects ? PadMode::Reflect : PadMode::Symmetric);
}

Vals splitEvenly(Node &n) {
  return n.eachResult(n.numResults(), Split::evenly(n.moved(1), n.integer(0), n.numResults()));
}

Vals splitBySizes(Node &n) {
  Sizes lengths = n.stored(1);
  return n.eachResult(lengths.size(), Split::byLengths(n.moved(), n.integer(2), lengths));
}

Vals unstack(Node &n) {
  int64_t axis = n.options<schema::UnpackOptions>().axis();
  return n.eachResult(n.numResults(), Split::unstacked(n.moved(), axis, n.numResults()));
}

Vals permute(Node &n) {
  Val x = n.moved();
  Ints perm = n.ints(1);
  for (int64_t &axis : perm)
    axis = normalizeAxis(axis, x.rank());
  return transpose(x, perm);
}

Vals dilate(Node &n) {
  Val x = n.stored(0), fill = scalar(n.stored(2));
  for (auto [axis, factor] : llvm::enumerate(n.ints(1))) {
    LATHE_REQUIRE(factor > 0, "its dilations must be positive");
    x = spread(x, axis, factor - 1, fill);
  }
  return x;
}

Vals sliceByMasks(Node &n) {
  const auto &options = n.options<schema::StridedSliceOptions>();
  Val x = n.moved();
  StridedSlice spec = {n.stored(1),
                       n.stored(2),
                       n.stored(3),
                       options.begin_mask(),
                       options.end_mask(),
                       options.ellipsis_mask(),
                       options.new_axis_mask(),
                       options.shrink_axis_mask()};
  if (options.offset()) {
    // The ends count from the starts.
    LATHE_REQUIRE(spec.ellipsisMask == 0 && spec.newAxisMask == 0 && spec.beginMask == 0,
                  "its ends are offsets, which is not supported together with these masks");
    for (auto [begin, end, size] : llvm::zip(spec.begin, spec.end, x.sizes()))
      end = end +
            smaller(larger(begin + size * Size(cast(less(begin.val(), 0), DType::I32)), 0), size);
  }
  return spec.read(x);
}

} // namespace

void addMovement(Lowerings &table) {
  table.builtin.insert({
      {Code::TRANSPOSE, permute},
      {Code::REVERSE_V2, [](Node &n) { return reverse(n.moved(), n.ints(1)); }},
      {Code::TILE, [](Node &n) { return tile(n.moved(), n.stored(1)); }},
      {Code::CONCATENATION,
       [](Node &n) {
         const auto &options = n.options<schema::ConcatenationOptions>();
         Vals parts = n.all();
         // Scalars join into a vector.
         Val joined = parts[0].rank() == 0 ? stack(parts, 0) : concat(parts, options.axis());
         return activate(joined, options.fused_activation_function());
       }},
      {Code::PACK, [](Node &n) { return stack(n.all(), n.options<schema::PackOptions>().axis()); }},
      {Code::UNPACK, unstack},
      {Code::SPLIT, splitEvenly},
      {Code::SPLIT_V, splitBySizes},
      {Code::SLICE, [](Node &n) { return slice(n.moved(), n.stored(1), n.stored(2)); }},
      {Code::STRIDED_SLICE, sliceByMasks},
      {Code::DYNAMIC_UPDATE_SLICE,
       [](Node &n) { return updateSlice(n.moved(0), n.moved(1), n.stored(2)); }},
      {Code::PAD, padWithConstant},
      {Code::PADV2, padWithConstant},
      {Code::MIRROR_PAD, padWithMirror},
      {Code::DILATE, dilate},
      {Code::SPACE_TO_BATCH_ND, [](Node &n) { return padIntoBatch(n[0], n.ints(1), n.stored(2)); }},
      {Code::BATCH_TO_SPACE_ND,
       [](Node &n) { return cropOutOfBatch(n.moved(), n.ints(1), n.stored(2)); }},
      {Code::SPACE_TO_DEPTH,
       [](Node &n) {
         return spaceToDepth(n.moved(), n.options<schema::SpaceToDepthOptions>().block_size());
       }},
      {Code::DEPTH_TO_SPACE,
       [](Node &n) {
         return depthToSpace(n.moved(), n.options<schema::DepthToSpaceOptions>().block_size());
       }},
  });
}

} // namespace lathe::tflite::reading
