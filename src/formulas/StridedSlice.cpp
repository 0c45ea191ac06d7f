#include "formulas/StridedSlice.h"

#include "ir/build/Bounds.h"
#include "ir/build/Build.h"

namespace lathe {
namespace {

/// What is taken along each axis of the input, once the axes in `flipped` are reversed.
struct Cut {
  void add(const Size &start, const Size &count, const Size &step) {
    starts.push_back(start);
    counts.push_back(count);
    steps.push_back(step);
  }

  Sizes starts, counts;
  /// A static step is positive.
  Sizes steps;
  Ints flipped;
  /// Of the result.
  Sizes shape;
};

/// A Python index into `length` elements, counted from the front.
Size wrapped(const Size &index, const Size &length) {
  if (index.isStatic())
    return index.value() < 0 ? length + index : index;
  return Size(select(less(index.val(), 0), (index + length).val(), index.val()));
}

/// A Python slice bound, from 0 to `length`. For a slice that runs backwards it is a place in the
/// reversed axis, since x[b:e:-s] is reversed(x)[~b:~e:s].
Size bound(const Size &given, const Size &step, const Size &length) {
  Size index = given.isStatic() ? Size(std::clamp(given.value(), -kMaxSize, kMaxSize - 1)) : given;
  if (!step.isStatic())
    index = Size(select(less(step.val(), 0), (-1 - index).val(), index.val()));
  else if (step.value() < 0)
    index = -1 - index;
  if (index == 0 || index == length)
    return index;
  Size place = wrapped(index, length);
  if (!index.isStatic())
    return smaller(larger(place, 0), length);
  return index.value() < 0 ? larger(place, 0) : smaller(place, length);
}

Cut resolve(const StridedSlice &spec, Val x) {
  int64_t entries = spec.begin.size();
  LATHE_REQUIRE(spec.end.size() == entries && spec.strides.size() == entries && entries < 63,
                "a slice has {0} begins, {1} ends and {2} strides", entries, spec.end.size(),
                spec.strides.size());
  uint64_t all = (uint64_t{1} << entries) - 1;
  LATHE_REQUIRE(std::popcount(spec.ellipsisMask & all) <= 1, "a slice has more than one ellipsis");
  int64_t named = std::popcount(all & ~(spec.ellipsisMask | spec.newAxisMask));
  LATHE_REQUIRE(named <= x.rank(), "a slice indexes {0} axes of {1}", named, typeText(x.spec()));

  Cut cut;
  auto keepWhole = [&](int64_t count) {
    for (; count > 0; --count) {
      cut.add(0, x.size(cut.starts.size()), 1);
      cut.shape.push_back(cut.counts.back());
    }
  };
  for (int64_t i : range(entries)) {
    auto isSet = [&](int64_t mask) { return (mask >> i & 1) != 0; };
    if (isSet(spec.ellipsisMask)) {
      keepWhole(x.rank() - named);
      continue;
    }
    if (isSet(spec.newAxisMask)) {
      cut.shape.push_back(1);
      continue;
    }
    int64_t axis = cut.starts.size();
    Size length = x.size(axis), step = spec.strides[i];
    LATHE_REQUIRE(step.value() != 0, "a slice has a stride of zero");
    if (step.isStatic())
      step = std::clamp(step.value(), -kMaxSize, kMaxSize);
    if (isSet(spec.shrinkMask)) {
      cut.add(wrapped(spec.begin[i], length), 1, 1);
      continue;
    }
    Size start = isSet(spec.beginMask) ? 0 : bound(spec.begin[i], step, length);
    Size stop = isSet(spec.endMask) ? length : bound(spec.end[i], step, length);
    Size span = start == 0 || stop == length ? stop - start : larger(stop - start, 0);
    Size stride(abs(step.val()));
    if (step.isStatic() && step.value() < 0)
      cut.flipped.push_back(axis);
    // Rounding up would overflow with a step that is far past the end.
    if (!stride.isStatic() || stride.value() > kMaxSize / 2)
      stride = smaller(stride, larger(span, 1));
    Size count = ceilDiv(span, stride);
    // A target of static shapes can tell no bound from a step that is not known.
    cut.add(start, step.isStatic() ? count : smaller(count, length),
            step.isStatic() ? std::abs(step.value()) : step);
    cut.shape.push_back(cut.counts.back());
  }
  keepWhole(x.rank() - cut.starts.size());
  return cut;
}

} // namespace

Places::Places(Val list) : Sizes(list) {
  for (auto [at, place] : llvm::enumerate(*this))
    if (place.isStatic())
      place = std::clamp(place.value(), -kMaxSize, kMaxSize);
    else if (bitWidth(list.dtype()) > 32 && list.spec().isTrackable() &&
             list.spec().elements()[at].isUnknown())
      place = Size(min(max(sliceAxis(reshape(list, {size()}), 0, at, 1), -kMaxSize), kMaxSize));
}

Val StridedSlice::read(Val x) const {
  Cut cut = resolve(*this, x);
  x = reverse(x, cut.flipped);
  Ints steps;
  for (int64_t axis : range(x.rank())) {
    const Size &step = cut.steps[axis];
    steps.push_back(step.isStatic() ? step.value() : 1);
    if (step.isStatic())
      continue;
    Val places = cut.starts[axis].val() + iota(cut.counts[axis]) * abs(step.val());
    x = gather(x, select(less(step.val(), 0), (x.size(axis) - 1).val() - places, places), axis);
    cut.starts[axis] = 0;
  }
  return reshape(slice(x, cut.starts, cut.counts, steps), cut.shape);
}

Val StridedSlice::write(Val x, Val value) const {
  Cut cut = resolve(*this, x);
  value = broadcast(value, cut.shape);
  if (cut.flipped.empty() && llvm::all_of(cut.steps, [](const Size &step) { return step == 1; }))
    return updateSlice(x, reshape(value, cut.counts), cut.starts);
  Size total = x.sizes().product(), count = cut.shape.product();
  Val places = reshape(read(reshape(iota(total), x.sizes())), {count, 1});
  return reshape(scatter(Combiner::Replace, reshape(x, {total}), places, reshape(value, {count}),
                         {.inRange = true, .distinct = true}),
                 x.sizes());
}

} // namespace lathe
