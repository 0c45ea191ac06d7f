#include "formulas/Segments.h"

#include "formulas/Arrays.h"

namespace lathe {

static Val onesFor(Val x, DType dtype) { return broadcast(scalarOf(dtype, 1), x.sizes()); }

static Val finiteIdentity(Combiner combiner, DType dtype) {
  if (!isFloat(dtype) || (combiner != Combiner::Max && combiner != Combiner::Min))
    return constant(identityOf(combiner, dtype));
  // The greatest finite float has the bits of infinity, less one.
  DType word = integerType(bitWidth(dtype), true);
  return bitcast(bitcast(constant(identityOf(combiner, dtype)), word) - 1, dtype);
}

Val combineSegments(Combiner combiner, Val data, Val ids, const Size &count) {
  Sizes shape = join(Sizes{count}, data.sizes().sub(ids.rank()));
  if (ids.dtype() != DType::I64)
    ids = cast(ids, DType::I32);
  return scatter(combiner, broadcast(finiteIdentity(combiner, data.dtype()), shape),
                 expandAxes(ids, {-1}), data);
}

Size segmentCount(Val ids) {
  return Size(reduce(Combiner::Max, padAxis(flatten(ids), 0, 1, 0, -1), {0}) + 1);
}

Val segmentSizes(Val ids, const Size &count, DType dtype) {
  return combineSegments(Combiner::Sum, onesFor(ids, dtype), ids, count);
}

Val overSegmentSizes(Val sums, Val ids, bool byRoot) {
  Val sizes = expandAxes(segmentSizes(ids, sums.size(0)), range(1, sums.rank()));
  sizes = cast(max(sizes, 1), sums.dtype());
  return sums / (byRoot ? sqrt(sizes) : sizes);
}

Val segmentMeans(Val data, Val ids, const Size &count, bool byRoot) {
  return overSegmentSizes(combineSegments(Combiner::Sum, data, ids, count), ids, byRoot);
}

Val segmentExtremes(Combiner combiner, Val data, Val ids, const Size &count) {
  Val start = broadcast(constant(identityOf(combiner, data.dtype())), data.sizes().with(0, count));
  return select(greater(expandAxes(segmentSizes(ids, count), range(1, data.rank())), 0),
                scatter(combiner, start, expandAxes(ids, {1}), data), 0);
}

Val binCounts(Val ids, const Size &bins, Val weights, bool isBinary) {
  LATHE_REQUIRE(ids.rank() <= 2, "ids must be a vector or a matrix, not {0}", typeText(ids.spec()));
  Size count = ids.sizes().product(), given = weights.sizes().product();
  weights = isBinary || given == 0
                ? onesFor(ids, weights.dtype())
                : reshape(padAxis(flatten(weights), 0, 0, count - given, 1), ids.sizes());
  Size rows = ids.sizes().sub(0, ids.rank() - 1).product();
  if (ids.rank() == 2) {
    Val firstBins = cast(iota(rows, 0, 2) * bins.val(), ids.dtype());
    ids = select(greaterEqual(ids, 0) & less(ids, bins.val(ids.dtype())), firstBins + ids, -1);
  }
  Val sums = combineSegments(Combiner::Sum, weights, ids, rows * bins);
  return reshape(isBinary ? clamp(sums, 0, 1) : sums,
                 ids.rank() == 2 ? Sizes{rows, bins} : Sizes{bins});
}

Val binCountsByRow(Val ids, Val rows, const Size &height, const Size &bins, Val weights,
                   bool isBinary) {
  Val width = bins.val(ids.dtype());
  ids = select(greaterEqual(ids, 0) & less(ids, width), cast(rows, ids.dtype()) * width + ids, -1);
  return reshape(binCounts(ids, height * bins, weights, isBinary), {height, bins});
}

Val histogram(Val values, Val bounds, const Size &bins, DType dtype) {
  DType given = values.dtype();
  DType wide = isInteger(given) ? DType::I64 : given == DType::F32 ? given : DType::F64;
  values = cast(flatten(values), wide);
  bounds = cast(bounds, wide);
  Val low = pickAt(bounds, 0, 0);
  Val width = pickAt(bounds, 0, 1) - low;
  Val places = isInteger(wide) ? floorDiv(min(relu(values - low), width) * bins.val(wide), width)
                               : relu((values - low) / width * bins.val(wide));
  Val ids = cast(looseMin(places, (bins - 1).val(wide)), DType::I32);
  return segmentSizes(ids, bins, dtype);
}

} // namespace lathe
