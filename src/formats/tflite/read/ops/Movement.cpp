// Operators that join, cut, pad and reorder.
#include "formats/tflite/read/ops/Families.h"
#include "formulas/StridedSlice.h"

namespace lathe::tflite::reading {

namespace {

/// The columns of a matrix with a row [before, after] for each axis.
std::pair<Sizes, Sizes> edgesOf(Val pairs, int64_t rank) {
  Sizes flat = pairs, low, high;
  LATHE_REQUIRE(flat.size() == 2 * rank, "its paddings are {0}, for {1} axes",
                typeText(pairs.spec()), rank);
  for (int64_t axis : range(rank)) {
    low.push_back(flat[2 * axis]);
    high.push_back(flat[2 * axis + 1]);
  }
  return {low, high};
}

Vals padWithConstant(Node &n) {
  Val x = n[0];
  auto [low, high] = edgesOf(n.stored(1), x.rank());
  return n.has(2) ? pad(x, low, high, scalar(n[2])) : pad(x, low, high);
}

Vals padWithMirror(Node &n) {
  Val x = n.moved();
  auto [low, high] = edgesOf(n.stored(1), x.rank());
  bool reflects = n.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  return pad(x, low, high, 0, reflects ? PadMode::Reflect : PadMode::Symmetric);
}

/// Edges for the axes after the batch, as edges for all.
std::pair<Sizes, Sizes> spatialEdges(Node &n, int64_t blocked) {
  auto [low, high] = edgesOf(n.stored(2), blocked);
  for (Sizes *side : {&low, &high}) {
    side->insert(side->begin(), 0);
    side->resize(n.stored(0).rank(), 0);
  }
  return {low, high};
}

Vals intoBatch(Node &n) {
  Ints block = n.ints(1);
  auto [low, high] = spatialEdges(n, block.size());
  return spaceToBatch(pad(n[0], low, high), block);
}

Vals outOfBatch(Node &n) {
  Ints block = n.ints(1);
  auto [low, high] = spatialEdges(n, block.size());
  Val x = batchToSpace(n.moved(), block);
  Sizes sizes = x.sizes();
  for (auto [size, before, after] : llvm::zip(sizes, low, high)) {
    size = size - before - after;
    LATHE_REQUIRE(!size.isStatic() || size.value() >= 0, "it crops more than there is");
  }
  return slice(x, low, sizes);
}

Vals splitInto(Node &n, Val x, int64_t axis, const Sizes &counts) {
  Size end = 0;
  Vals parts = n.eachResult(counts.size(), [&](int64_t i) {
    return sliceAxis(x, axis, std::exchange(end, end + counts[i]), counts[i]);
  });
  LATHE_REQUIRE(!differs(end.dim(), x.dim(axis)), "its parts do not add up to axis {0} of {1}",
                axis, typeText(x.spec()));
  return parts;
}

Vals splitEvenly(Node &n) {
  Val x = n.moved(1);
  int64_t axis = normalizeAxis(n.integer(0), x.rank()), count = n.numResults();
  LATHE_REQUIRE(!differs(x.dim(axis) % count, 0), "{0} does not split into {1} along axis {2}",
                typeText(x.spec()), count, axis);
  return splitInto(n, x, axis, SmallVector<Size, 6>(count, x.size(axis) / count));
}

/// A size of -1 stands for what the others leave.
Vals splitBySizes(Node &n) {
  Val x = n.moved();
  int64_t axis = normalizeAxis(n.integer(2), x.rank());
  Sizes counts = n.stored(1);
  Size rest = x.size(axis);
  for (const Size &count : counts)
    rest = rest - larger(count, 0);
  for (Size &count : counts)
    if (!count.isStatic())
      count = Size(select(less(count.val(), 0), rest.val(), count.val()));
    else if (count.value() == -1)
      count = rest;
  return splitInto(n, x, axis, counts);
}

Vals unstack(Node &n) {
  Val x = n.moved();
  int64_t axis = normalizeAxis(n.options<schema::UnpackOptions>().axis(), x.rank());
  int64_t count = unify(x.dim(axis), n.numResults(), "the number of results").value();
  return n.eachResult(count, [&](int64_t i) { return pickAt(x, axis, i); });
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
      {Code::SPACE_TO_BATCH_ND, intoBatch},
      {Code::BATCH_TO_SPACE_ND, outOfBatch},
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
