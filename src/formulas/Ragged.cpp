#include "formulas/Ragged.h"

#include "formulas/Arrays.h"
#include "formulas/Hashes.h"
#include "formulas/Segments.h"

namespace lathe {

using enum DType;

static Size rowCount(Val splits) { return splits.size(0) - 1; }
static Val endsOf(Val splits) { return sliceAxis(splits, 0, 1, rowCount(splits)); }

Val splitsOfLengths(Val lengths) { return scan(Combiner::Sum, padAxis(lengths, 0, 1, 0), 0); }

Val lengthsOfSplits(Val splits) {
  return endsOf(splits) - sliceAxis(splits, 0, 0, rowCount(splits));
}

Val longestOf(Val lengths) { return reduce(Combiner::Max, padAxis(lengths, 0, 1, 0), {0}); }

RaggedPlaces::RaggedPlaces(Val splits, const Size &count)
    : rows(scan(Combiner::Sum, segmentSizes(endsOf(splits), count), 0)),
      places(iota(count) - gather(splits, rows)) {}

RaggedPlaces::RaggedPlaces(Val splits)
    : RaggedPlaces(splits, Size(pickAt(splits, 0, rowCount(splits)))) {}

Vals raggedRanges(Val starts, Val limits, Val steps) {
  Val span = limits - starts;
  Val counts = isInteger(span.dtype()) ? -floorDiv(-span, steps) : ceil(span / steps);
  counts = max(cast(flatten(counts), I32), 0);
  Val splits = splitsOfLengths(counts);
  RaggedPlaces each(splits);
  auto own = [&](Val x) { return x.rank() == 0 ? x : gather(x, each.rows); };
  return {splits, own(starts) + cast(each.places, span.dtype()) * own(steps)};
}

Vals gatherRagged(ArrayRef<Val> splits, Val values, Val rows) {
  Vals results;
  for (int64_t axis = 1; axis < rows.rank(); ++axis)
    results.push_back(iota(rows.count(range(axis)) + 1) * rows.size(axis).val());
  rows = flatten(rows);
  for (Val level : splits) {
    Val starts = gather(level, rows);
    results.push_back(splitsOfLengths(gather(level, rows + 1) - starts));
    RaggedPlaces each(results.back());
    rows = gather(starts, each.rows) + each.places;
  }
  results.push_back(gather(values, rows));
  return results;
}

/// A place that holds nothing has the number of one more row, which is empty, or is the `fill`.
Val raggedToDense(ArrayRef<Val> splits, Val values, const Sizes &sizes, Val fill) {
  auto sizeAt = [&](int64_t axis, function_ref<Val()> longest) {
    if (sizes[axis].isStatic())
      return sizes[axis].value() < 0 ? Size(longest()) : sizes[axis];
    return Size(select(less(sizes[axis].val(), 0), longest(), sizes[axis].val()));
  };
  Val count = rowCount(splits[0]).val();
  Val rows = min(iota(sizeAt(0, [&] { return count; })), count);
  for (size_t axis = 0; axis < splits.size(); ++axis) {
    Val level = splits[axis], lengths = lengthsOfSplits(level);
    Size spare = axis + 1 < splits.size() ? rowCount(splits[axis + 1]) : values.size(0);
    // The limit is for targets that need a bound on each size.
    Val places = iota(sizeAt(axis + 1, [&] { return min(longestOf(lengths), spare.val()); }));
    rows = expandAxes(rows, {-1});
    rows = select(less(places, gather(padAxis(lengths, 0, 0, 1), rows)),
                  gather(level, rows) + places, spare.val());
  }
  return gather(concat({values, broadcast(fill, values.sizes().with(0, 1))}, 0), rows);
}

Vals raggedToSparse(ArrayRef<Val> splits, Val values) {
  Sizes sizes = values.sizes();
  Val rows = iota(sizes.product());
  Vals columns, shape;
  for (const Size &size : llvm::reverse(llvm::drop_begin(sizes))) {
    columns.push_back(floorMod(rows, larger(size, 1).val()));
    shape.push_back(size.val());
    rows = rows / larger(size, 1).val();
  }
  Size count = sizes[0];
  for (Val level : llvm::reverse(splits)) {
    RaggedPlaces each(level, count);
    columns.push_back(gather(each.places, rows));
    shape.push_back(longestOf(lengthsOfSplits(level)));
    rows = gather(each.rows, rows);
    count = rowCount(level);
  }
  columns.push_back(rows);
  shape.push_back(count.val());
  auto joined = [](const Vals &parts) {
    return cast(stack(llvm::to_vector(llvm::reverse(parts)), -1), I64);
  };
  return {joined(columns), flatten(values), joined(shape)};
}

IdRows IdRows::ofMatrix(Val ids) {
  return {iota(ids.size(0) + 1) * ids.size(1).val(), flatten(ids), ids.size(1)};
}

IdRows crossHashes(ArrayRef<IdRows> features, uint64_t seed) {
  LATHE_REQUIRE(!features.empty(), "there is nothing to cross");
  Val counts = scalarOf(I32, 1);
  std::optional<Size> width = 1;
  for (const IdRows &feature : features) {
    counts = counts * lengthsOfSplits(feature.splits);
    width = width && feature.width ? std::optional(*width * *feature.width) : std::nullopt;
  }
  Val splits = splitsOfLengths(counts);
  RaggedPlaces each = width ? RaggedPlaces(splits, counts.size(0) * *width) : RaggedPlaces(splits);
  Val hash = scalarOf(U64, seed), period = gather(counts, each.rows);
  for (const IdRows &feature : features) {
    Val length = gather(lengthsOfSplits(feature.splits), each.rows);
    period = period / length;
    Val places = gather(feature.splits, each.rows) + floorMod(each.places / period, length);
    hash = joinHashes(hash, cast(gather(feature.ids, places), U64));
  }
  return {splits, hash, width};
}

} // namespace lathe
