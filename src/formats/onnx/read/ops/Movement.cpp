// Ops that rearrange, cut, join and pad.
#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Rearranging.h"
#include "formulas/StridedSlice.h"
#include "ir/analysis/Symbols.h"
#include "ir/build/Bounds.h"

namespace lathe::onnx {
namespace {

/// A size of 0 stands for the input's. One that was computed from sizes is 0 only for empty
/// tensors.
Val reshaped(const Node &n) {
  Val x = n[0];
  Sizes shape = n.sizes(1);
  for (int64_t axis : range(n.flag("allowzero") ? 0 : std::min(x.rank(), std::ssize(shape))))
    if (Size &size = shape[axis]; size == 0)
      size = x.size(axis);
    else if (size.dim().isUnknown())
      size = Size(select(equal(size.val(), 0), x.size(axis).val(), size.val()));
  return reshape(x, shape);
}

Val flattened(const Node &n) {
  Sizes sizes = n[0].sizes();
  int64_t axis = n.integer("axis", 1) == n[0].rank() ? n[0].rank() : n.axis(n[0].rank(), 1);
  return reshape(n[0], {sizes.sub(0, axis).product(), sizes.sub(axis).product()});
}

Val expanded(const Node &n) {
  Sizes shape = n.sizes(1);
  Val x = raiseRank(n[0], std::ssize(shape));
  shape = join(Sizes(Ints(x.rank() - shape.size(), 1)), shape);
  for (auto [size, own] : llvm::zip(shape, x.sizes()))
    if (size == 1 || (own.isStatic() && own != 1 && !size.isStatic()))
      size = own;
    else if (!size.isStatic() && !own.isStatic() &&
             broadcastDims(size.dim(), own.dim())[0] != size.dim())
      size = Size(select(equal(size.val(), 1), own.val(), size.val()));
  return broadcast(x, shape);
}

Ints axesOr(const Node &n, size_t index, int64_t count) {
  Ints axes = n.has(index) || n.has("axes") ? n.intsAt(index, "axes") : range(count);
  LATHE_REQUIRE(axes.size() == count && normalizeAxes(axes, n[0].rank()).size() == count,
                "it needs {0} distinct axes", count);
  for (int64_t &axis : axes)
    axis = normalizeAxis(axis, n[0].rank());
  return axes;
}

Val sliced(const Node &n) {
  auto bounds = [&](size_t index, StringRef name) {
    if (n.has(index))
      return n.sizes(index);
    return Sizes(llvm::map_to_vector<6>(
        n.longs(name), [](int64_t bound) { return std::clamp(bound, -kMaxSize, kMaxSize); }));
  };
  Sizes starts = bounds(1, "starts"), ends = bounds(2, "ends");
  Sizes steps = n.has(4) ? n.sizes(4) : Sizes(Ints(starts.size(), 1));
  LATHE_REQUIRE(ends.size() == starts.size() && steps.size() == starts.size(),
                "its starts, ends and steps differ in number");
  Val x = n[0];
  int64_t all = (int64_t{1} << x.rank()) - 1;
  StridedSlice cut = {Ints(x.rank()), Ints(x.rank()), Ints(x.rank(), 1), all, all};
  for (auto [axis, start, end, step] :
       llvm::zip(axesOr(n, 3, std::ssize(starts)), starts, ends, steps)) {
    cut.begin[axis] = start, cut.end[axis] = end, cut.strides[axis] = step;
    cut.beginMask ^= int64_t{1} << axis;
    if (!step.isStatic() || end != (step.value() > 0 ? kMaxSize : -kMaxSize))
      cut.endMask ^= int64_t{1} << axis;
    // Going backwards, a start before the first element is that element, and not none as in NumPy.
    if ((!step.isStatic() || step.value() < 0) && !isNonNegative(start.dim() + 1))
      cut.begin[axis] = larger(Size(fromFront(start.val(), x.size(axis))), 0);
  }
  return cut.read(x);
}

Vals divided(const Node &n) {
  Val x = n[0];
  int64_t axis = n.axis(x.rank(), 0), count = n.numOutputs();
  Sizes lengths = n.has(1) ? n.sizes(1) : Sizes(n.ints("split"));
  if (lengths.empty() && count > 0) {
    Size each = n.has("num_outputs") ? ceilDiv(x.size(axis), count) : x.size(axis) / count;
    lengths.assign(count - 1, each);
    lengths.push_back(x.size(axis) - each * (count - 1));
  }
  return llvm::map_to_vector(range(std::ssize(lengths)), Split::byLengths(x, axis, lengths));
}

Val joined(const Node &n) { return concat(n.all(), n.integer("axis", 1)); }

Val padded(const Node &n) {
  Val x = n[0];
  Sizes amounts = n.has(1) ? n.sizes(1) : Sizes(n.ints("pads")), low = Ints(x.rank()), high = low;
  LATHE_REQUIRE(amounts.size() % 2 == 0 && (n.has(3) || amounts.size() == 2 * x.rank()),
                "it needs two amounts for each axis");
  int64_t count = std::ssize(amounts) / 2;
  for (auto [at, axis] : llvm::enumerate(axesOr(n, 3, count)))
    low[axis] = amounts[at], high[axis] = amounts[count + at];
  Val fill = n.has(2) && n[2].sizes().product() != 0 ? n.scalar(2)
                                                     : scalarOf(x.dtype(), n.real("value", 0));
  return padOrCut(x, low, high, Padding(n.choice("mode", {"constant", "reflect", "edge", "wrap"})),
                  fill);
}

Val centered(const Node &n) {
  Val x = n[0];
  Sizes shape = n.sizes(1);
  for (auto [axis, size] : llvm::zip(axesOr(n, 2, std::ssize(shape)), shape)) {
    Size kept = smaller(size, x.size(axis)), added = size - kept;
    x = padAxis(sliceAxis(x, axis, (x.size(axis) - kept) / 2, kept), axis, added / 2,
                added - added / 2);
  }
  return x;
}

/// The hub has the blocks outside the channels, as the mode DCR does.
Val blocksMoved(const Node &n) {
  int64_t block = n.integer("blocksize");
  bool toSpace = n.kind() == "DepthToSpace";
  auto move = n.choice("mode", {"DCR", "CRD"}) ? (toSpace ? pixelShuffle : pixelUnshuffle)
                                               : (toSpace ? depthToSpace : spaceToDepth);
  LATHE_REQUIRE(block > 0 && block < 1 << 15, "its block size cannot be {0}", block);
  return channelsFirst(move(channelsLast(n.ranked(0, 4)), block));
}

} // namespace

Rows movementRows() {
  Rows rows = movingLevels({
      {"Reshape", reshaped},
      {"Flatten", flattened},
      {"Squeeze", [](const Node &n) { return squeezeOrAll(n[0], n.intsAt(1, "axes")); }},
      {"Unsqueeze", [](const Node &n) { return expandAxes(n[0], n.intsAt(1, "axes")); }},
      {"Transpose",
       [](const Node &n) {
         return transpose(n[0], n.ints("perm", Ints(llvm::reverse(range(n[0].rank())))));
       }},
      {"Expand", expanded},
      {"Tile", [](const Node &n) { return tile(n[0], n.sizes(1)); }},
      {"Slice", sliced},
      {"Split", divided},
      {"DepthToSpace SpaceToDepth", blocksMoved},
  });
  rows.insert(rows.end(), {{"Concat", joined}, {"Pad", padded}, {"CenterCropPad", centered}});
  return rows;
}

} // namespace lathe::onnx
