#include "formulas/Arrays.h"

namespace lathe {

Val flatten(Val x) { return reshape(x, {x.sizes().product()}); }

Val arange(Val start, Val limit, Val step) {
  LATHE_REQUIRE(step.splat() != 0, "a range has a step of zero");
  Val count = limit - start;
  if (!isInteger(start.dtype()))
    count = cast(ceil(abs(count / step)), DType::I32);
  else if (step.splat() != 1)
    count = (abs(count) + abs(step) - 1) / abs(step);
  return start + cast(iota(Size(count)), start.dtype()) * step;
}

Val oneHot(Val indices, const Size &depth, Val on, Val off, int64_t axis) {
  int64_t rank = indices.rank() + 1;
  axis = normalizeAxis(axis, rank);
  DType wide = indices.dtype() == DType::I64 ? DType::I64 : DType::I32;
  Val isHit = equal(expandAxes(cast(indices, wide), {axis}), cast(iota(depth, axis, rank), wide));
  return on.splat() == 1 && off.splat() == 0 ? cast(isHit, on.dtype()) : select(isHit, on, off);
}

Val reverseSequence(Val x, Val lengths, int64_t axis, int64_t batchAxis) {
  Ints front = {normalizeAxis(batchAxis, x.rank()), normalizeAxis(axis, x.rank())};
  LATHE_REQUIRE(front[0] != front[1], "the batch and the sequence are both axis {0}", axis);
  Ints perm = join(front, otherAxes(front, x.rank()));
  Val length = expandAxes(cast(lengths, DType::I32), {1}), places = iota(x.size(axis));
  Val sources = select(less(places, length), length - 1 - places, places);
  return transpose(gather(transpose(x, perm), sources, 1, 1), inversePermutation(perm));
}

Val countTrue(Val mask) { return reduce(Combiner::Sum, cast(mask, DType::I32), {-1}); }

Val bucketize(Val x, Val boundaries) { return countTrue(~less(expandAxes(x, {-1}), boundaries)); }

Val broadcastShapes(Val a, Val b) {
  Size rank = larger(a.size(0), b.size(0));
  a = padAxis(a, 0, rank - a.size(0), 0, 1);
  b = padAxis(b, 0, rank - b.size(0), 0, 1);
  return select(equal(a, 1), b, a);
}

Val sparseToDense(Val indices, const Sizes &shape, Val values, Val fill) {
  if (indices.rank() < 2)
    indices = expandAxes(flatten(indices), {1});
  return scatter(Combiner::Replace, broadcast(fill, shape), indices,
                 broadcast(values, {indices.size(0)}), {.inRange = true});
}

Val sampleClasses(Val logits, Val uniform) {
  Val sums = scan(Combiner::Sum, softmax(cast(logits, DType::F32), 1), 1);
  Val targets = uniform * reduce(Combiner::Max, sums, {1}, true);
  return countTrue(lessEqual(expandAxes(sums, {1}), expandAxes(targets, {2})));
}

NudgedGrid::NudgedGrid(Val low, Val high, int64_t bits, bool narrow) : first(narrow) {
  LATHE_REQUIRE(bits >= 2 && bits <= 16, "fake quantization takes 2 to 16 bits, not {0}", bits);
  last = (int64_t{1} << bits) - 1;
  isEmpty = equal(low, 0) & equal(high, 0);
  Val span = select(isEmpty, 1, high - low);
  scale = span / (last - first);
  inverse = (last - first) / span;
  zeroPoint = roundAway(clamp(first - low / scale, first, last));
  least = (first - zeroPoint) * scale;
  most = select(isEmpty, 0, (last - zeroPoint) * scale);
}

Val fakeQuantize(Val x, Val low, Val high, int64_t bits, bool narrow) {
  auto [first, last, isEmpty, scale, inverse, zeroPoint, least, most] =
      NudgedGrid(low, high, bits, narrow);
  Val held = least.splat() && most.splat() ? clamp(x, *least.splat(), *most.splat())
                                           : looseMax(looseMin(x, most), least);
  Val snapped = floor((held - least) * inverse - floor(0.5 - least * inverse) + 0.5) * scale;
  if (!scale.constant())
    return snapped;
  // `quantize` alone would round negative halves down, where this rounds them up. On the grid it
  // changes nothing, but it records the scale, and stores weights as integers.
  int64_t half = int64_t{1} << (bits - 1);
  Val zero = cast(zeroPoint - half, bits <= 8 ? DType::I8 : DType::I16);
  return dequantize(quantize(snapped, scale, zero, first - half, last - half), scale, zero);
}

Val padRows(Val x, const Size &count, double fill) {
  Sizes shape = x.sizes().with(0, count);
  return reshape(padAxis(x, 0, 0, count - x.size(0), fill), shape);
}

/// Doubles the span that each element covers until it is the whole axis. No one offset would keep
/// the exponentials of every prefix in range.
Val scanLogSumExp(Val x, int64_t axis, bool exclusive, bool backwards) {
  Size length = x.size(axis);
  auto delayed = [&](Val x, const Size &by) {
    return backwards ? sliceAxis(padAxis(x, axis, 0, by, -kInfinity), axis, by, length)
                     : sliceAxis(padAxis(x, axis, by, 0, -kInfinity), axis, 0, length);
  };
  auto doubled = [&](Val x, const Size &span) {
    Val y = delayed(x, span), high = max(x, y);
    return select(isInf(high), high, high + log1p(exp(-abs(x - y))));
  };
  x = exclusive ? delayed(x, 1) : x;
  if (length.isStatic()) {
    for (int64_t span = 1; span < length.value(); span *= 2)
      x = doubled(x, span);
    return x;
  }
  return whileLoop(
      {x, Size(1).val()}, [&](ArrayRef<Val> now) { return less(now[1], length.val()); },
      [&](ArrayRef<Val> now) -> Vals { return {doubled(now[0], Size(now[1])), now[1] * 2}; })[0];
}

} // namespace lathe
