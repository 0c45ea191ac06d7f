#include "formulas/Rearranging.h"

#include "ir/build/Bounds.h"

namespace lathe {

Margins Margins::ofPairs(const Sizes &pairs, int64_t count) {
  LATHE_REQUIRE(pairs.size() == 2 * count, "the padding must be {0} pairs, but has {1} numbers",
                count, pairs.size());
  Margins margins;
  for (auto [index, amount] : llvm::enumerate(pairs))
    (index % 2 == 0 ? margins.low : margins.high).push_back(amount);
  return margins;
}

Margins Margins::within(int64_t rank, int64_t leading) const {
  int64_t trailing = rank - leading - std::ssize(low);
  LATHE_REQUIRE(trailing >= 0, "the padding does not fit a tensor of rank {0}", rank);
  Sizes before(Ints(leading, 0)), after(Ints(trailing, 0));
  return {join(before, low, after), join(before, high, after)};
}

Val padIntoBatch(Val x, IntsRef block, const Sizes &pairs) {
  auto [low, high] = Margins::ofPairs(pairs, std::ssize(block)).within(x.rank(), 1);
  return spaceToBatch(pad(x, low, high), block);
}

Val cropOutOfBatch(Val x, IntsRef block, const Sizes &pairs) {
  Val whole = batchToSpace(x, block);
  auto [low, high] = Margins::ofPairs(pairs, std::ssize(block)).within(x.rank(), 1);
  Sizes sizes = whole.sizes();
  for (auto [size, before, after] : llvm::zip(sizes, low, high)) {
    size = size - before - after;
    LATHE_REQUIRE(!size.isStatic() || size.value() >= 0, "it crops more than there is");
  }
  return slice(whole, low, sizes);
}

static void requireWhole(Val x, int64_t axis, const Dim &total) {
  LATHE_REQUIRE(!differs(total, x.dim(axis)), "the parts do not add up to axis {0} of {1}", axis,
                typeText(x.spec()));
}

Split Split::evenly(Val x, int64_t axis, int64_t count) {
  LATHE_REQUIRE(count > 0, "a tensor cannot be split into no pieces");
  Split split(x, axis);
  split.lengths = {x.size(axis) / count};
  requireWhole(x, axis, split.lengths[0].dim() * count);
  return split;
}

Split Split::byLengths(Val x, int64_t axis, Sizes lengths) {
  int64_t rests = llvm::count(lengths, Size(-1));
  Size total = 0;
  for (const Size &length : lengths) {
    LATHE_REQUIRE(rests <= 1 && (!length.isStatic() || length.value() >= -1),
                  "of the lengths to split into, only one may be negative, and it must be -1");
    total = total + length;
  }
  Size rest = x.size(axis) - 1 - total;
  LATHE_REQUIRE(rests == 0 || !rest.isStatic() || rest.value() >= 0,
                "the lengths to split into are longer than the axis");
  Split split(x, axis);
  Sizes &starts = split.starts = {0};
  for (Size &length : lengths) {
    if (length == -1)
      length = rest;
    else if (!length.isStatic() && rests == 0)
      length = Size(select(less(length.val(), 0), rest.val(), length.val()));
    starts.push_back(starts.back() + length);
  }
  requireWhole(x, axis, starts.back().dim());
  split.lengths = std::move(lengths);
  return split;
}

Split Split::unstacked(Val x, int64_t axis, int64_t count) {
  requireWhole(x, axis, count);
  return {x, axis};
}

Val Split::operator()(int64_t index) const {
  if (lengths.empty())
    return pickAt(x, axis, index);
  return starts.empty() ? sliceAxis(x, axis, lengths[0] * index, lengths[0])
                        : sliceAxis(x, axis, starts[index], lengths[index]);
}

Val roll(Val x, int64_t axis, const Size &shift) {
  Size length = x.size(axis), moved = shift % larger(length, 1);
  if (!length.isStatic() || !moved.isStatic())
    return gather(x, floorMod(iota(length) - moved.val(), length.val()), axis);
  return concat({sliceAxis(x, axis, length - moved, moved), sliceAxis(x, axis, 0, length - moved)},
                axis);
}

Val squeezeOrAll(Val x, IntsRef axes) {
  if (!axes.empty())
    return squeeze(x, normalizeAxes(axes, x.rank()));
  LATHE_REQUIRE(x.isStatic(),
                "with no axes given, the rank of the result depends on the unknown sizes of {0}; "
                "fix them with --input",
                typeText(x.spec()));
  auto isOne = [&](int64_t axis) { return x.shape()[axis] == 1; };
  return squeeze(x, llvm::filter_to_vector(range(x.rank()), isOne));
}

Val padOrCut(Val x, Sizes low, Sizes high, Padding mode, Val fill) {
  using enum Padding;
  Sizes starts = low, lengths = x.sizes();
  for (auto [start, length, before, after] : llvm::zip(starts, lengths, low, high)) {
    auto cutOf = [](Size &amount) {
      Size given = std::exchange(amount, larger(amount, 0));
      return amount - given;
    };
    start = cutOf(before);
    Size cut = start + cutOf(after);
    length = (mode == Constant ? length + before + after : length) - cut;
    LATHE_REQUIRE(!length.isStatic() || length.value() >= 0, "it cuts off more than there is");
  }
  if (mode == Constant)
    x = pad(x, low, high, fill);
  x = slice(x, starts, lengths);
  if (mode == Constant)
    return x;

  auto isWithin = [&](const Sizes &all, auto most) {
    return llvm::all_of(range(x.rank()), [&](int64_t at) {
      return all[at] == 0 || (all[at].isStatic() && all[at].value() <= most(x.shape()[at]));
    });
  };
  auto most = [&](int64_t size) {
    return mode == Edge ? 1 : size == kUnknown ? kMaxSize : size - 1;
  };
  if (mode != Wrap && isWithin(low, most) && isWithin(high, most))
    return pad(x, low, high, 0, mode == Edge ? PadMode::Symmetric : PadMode::Reflect);
  for (int64_t axis : range(x.rank())) {
    if (low[axis] == 0 && high[axis] == 0)
      continue;
    Val last = (x.size(axis) - 1).val();
    Val places = iota(x.size(axis) + low[axis] + high[axis]) - low[axis].val();
    places = mode == Edge   ? min(max(places, 0), last)
             : mode == Wrap ? floorMod(places, last + 1)
                            : last - abs(floorMod(places, max(2 * last, 1)) - last);
    x = gather(x, places, axis);
  }
  return x;
}

} // namespace lathe
