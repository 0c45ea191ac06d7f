// Axes are followed by label: axis d of the operand has the label d, and the axes along which the
// indices list their rows have the labels after those.
#include "formulas/GeneralIndexing.h"

#include "ir/build/Build.h"

namespace lathe {
namespace {

using llvm::is_contained;

int64_t placeOf(IntsRef labels, int64_t label) {
  return llvm::find(labels, label) - labels.begin();
}

Ints keeping(IntsRef labels, function_ref<bool(int64_t)> isKept) {
  return llvm::to_vector<6>(llvm::make_filter_range(labels, isKept));
}

bool isOne(const Size &size) { return size.value() == 1; }

/// The indices of a gather or scatter, and where they point.
class Slices {
public:
  Slices(Val operand, Val indices, const SliceAxes &axes) : axes(axes), rank(operand.rank()) {
    LATHE_REQUIRE(axes.indexVector >= 0 && axes.indexVector <= indices.rank(),
                  "index_vector_dim is {0}, for indices of rank {1}", axes.indexVector,
                  indices.rank());
    requireAxes(join(axes.collapsed, axes.operandBatch), rank, "the collapsed and batching axes");
    requireAxes(join(axes.indexed, axes.operandBatch), rank, "the indexed and batching axes");
    requireAxes(axes.indexBatch, indices.rank(), "the batching axes of the indices");
    LATHE_REQUIRE(axes.indexBatch.size() == axes.operandBatch.size() &&
                      !is_contained(axes.indexBatch, axes.indexVector),
                  "the batching axes of the operand and of the indices do not pair up");
    rows = asPositions(indices);
    rows = axes.indexVector == rows.rank() ? expandAxes(rows, {-1})
                                           : moveAxis(rows, axes.indexVector, rows.rank() - 1);
    unify(rows.dim(-1), static_cast<int64_t>(axes.indexed.size()), "the length of an index");
    batch = range(rank, rank + rows.rank() - 1);
    for (int64_t axis : axes.indexBatch)
      shared.push_back(rank + axis - (axis > axes.indexVector));

    Ints inner = otherAxes(join(axes.collapsed, axes.operandBatch), rank);
    int64_t outerRank = batch.size() + inner.size();
    requireAxes(axes.window, outerRank, "the window's axes");
    LATHE_REQUIRE(axes.window.size() == inner.size(), "a slice has {0} axes, but {1} are listed",
                  inner.size(), axes.window.size());
    outer = pick(join(inner, batch),
                 inversePermutation(join(axes.window, otherAxes(axes.window, outerRank))));
  }

  Sizes batchSizes() const { return rows.sizes().sub(0, batch.size()); }
  bool isSingle() const { return llvm::all_of(batchSizes(), isOne); }

  /// Where each slice starts along `axis` of the operand, with the labels `batch`.
  Val start(int64_t axis) const {
    if (is_contained(axes.indexed, axis))
      return pickAt(rows, -1, placeOf(axes.indexed, axis));
    if (!is_contained(axes.operandBatch, axis))
      return zeros(DType::I32, Ints(batch.size(), 1));
    int64_t along = shared[placeOf(axes.operandBatch, axis)] - rank;
    return iota(rows.size(along), along, batch.size());
  }

  /// The labels of the positions of all elements, for slices of `sizes` along `picked`.
  Ints positionLabels(IntsRef picked, const Sizes &sizes) const {
    return join(batch, keeping(picked, [&](int64_t axis) { return !isOne(sizes[axis]); }));
  }

  /// The positions along `axis` of the slices that begin at `starts`.
  Val positions(Val starts, int64_t axis, const Sizes &sizes, IntsRef labels) const {
    starts = arrange(starts, batch, labels);
    if (isOne(sizes[axis]))
      return starts;
    return starts + iota(sizes[axis], placeOf(labels, axis), labels.size());
  }

  /// The same along each of `picked`, as the rows that gather_nd takes.
  Val positionRows(IntsRef picked, const Sizes &sizes, function_ref<Val(int64_t)> startOf) const {
    Ints labels = positionLabels(picked, sizes);
    Sizes shape = pick(join(sizes, batchSizes()), labels);
    Vals columns;
    for (int64_t axis : picked)
      columns.push_back(broadcast(positions(startOf(axis), axis, sizes, labels), shape));
    return stack(columns, -1);
  }

  /// Whether `rows` are those already.
  bool listsPoints(IntsRef picked, const Sizes &sizes) const {
    return picked == IntsRef(axes.indexed) && positionLabels(picked, sizes) == batch;
  }

  const SliceAxes &axes;
  int64_t rank;
  /// int32 [batch..., indexed axes]
  Val rows;
  /// The labels of the rows' axes, of those that pair with `operandBatch`, and of the result of a
  /// gather or the updates of a scatter.
  Ints batch, shared, outer;
};

Vals scatterRows(ArrayRef<Val> xs, Val rows, ArrayRef<Val> updates, const Merge &merge,
                 bool distinct) {
  auto write = [&](Combiner combiner, ArrayRef<Val> into, Val at, ArrayRef<Val> values) {
    Vals results;
    for (auto [x, value] : llvm::zip_equal(into, values))
      results.push_back(scatter(combiner, x, at, value, {.distinct = distinct}));
    return results;
  };
  if (merge.combiner)
    return write(*merge.combiner, xs, rows, updates);

  int64_t depth = rows.shape().back();
  Val last = xs[0].sizes().sub(0, depth).vector() - 1;
  auto readAndWrite = [&](ArrayRef<Val> into, Val at, ArrayRef<Val> values) {
    Val safe = max(min(at, last), 0);
    Vals old = mapEach(into, [&](Val x) { return gatherNd(x, safe); });
    return write(Combiner::Replace, into, at, merge(old, values));
  };
  if (distinct)
    return readAndWrite(xs, rows, updates);

  Size count = rows.sizes().sub(0, rows.rank() - 1).product();
  auto flattened = [&](Val x) {
    return reshape(x, join(Sizes{count}, x.sizes().sub(rows.rank() - 1)));
  };
  Vals lists = mapEach(join(Vals(rows), updates), flattened);
  return forLoop(count, xs, [&](Val step, ArrayRef<Val> into) {
    Vals one = mapEach(lists, [&](Val list) { return sliceAxis(list, 0, Size(step), 1); });
    return readAndWrite(into, one[0], ArrayRef<Val>(one).drop_front());
  });
}

Vals scatterOneSlice(ArrayRef<Val> xs, ArrayRef<Val> updates, const Slices &slices,
                     const Sizes &sizes, const Merge &merge) {
  Sizes starts = Ints(slices.rank, 0);
  Val fits = scalarOf(DType::Bool, true);
  for (int64_t axis : slices.axes.indexed) {
    Size asked(slices.start(axis));
    starts[axis] = clampStart(asked, sizes[axis], xs[0].size(axis));
    fits = fits & equal(asked.val(), starts[axis].val());
  }
  Vals old = mapEach(xs, [&](Val x) { return slice(x, starts, sizes); });
  Vals fresh = merge(old, mapEach(updates, [&](Val update) {
                       return arrange(update, slices.outer, range(slices.rank));
                     }));
  Vals results;
  for (auto [x, before, after] : llvm::zip_equal(xs, old, fresh))
    results.push_back(updateSlice(x, select(fits, after, before), starts));
  return results;
}

} // namespace

void requireAxes(IntsRef axes, int64_t rank, StringRef what) {
  for (auto [place, axis] : llvm::enumerate(axes))
    LATHE_REQUIRE(axis >= 0 && axis < rank && !is_contained(axes.take_front(place), axis),
                  "{0} must be distinct axes below {1}, but are [{2}]", what, rank,
                  llvm::make_range(axes.begin(), axes.end()));
}

Val arrange(Val x, IntsRef labels, IntsRef wanted) {
  LATHE_REQUIRE(x.rank() == labels.size(), "expected {0} axes, but got {1}", labels.size(),
                typeText(x.spec()));
  Ints kept = keeping(labels, [&](int64_t label) { return is_contained(wanted, label); });
  Ints dropped =
      keeping(range(x.rank()), [&](int64_t i) { return !is_contained(kept, labels[i]); });
  Ints perm, added;
  for (auto [place, label] : llvm::enumerate(wanted)) {
    if (is_contained(kept, label))
      perm.push_back(placeOf(kept, label));
    else
      added.push_back(place);
  }
  x = dropped.empty() ? x : squeeze(x, dropped);
  x = isIdentity(perm) ? x : transpose(x, perm);
  return added.empty() ? x : expandAxes(x, added);
}

Val asPositions(Val indices) {
  DType dtype = indices.dtype();
  LATHE_REQUIRE(isInteger(dtype), "indices must be integers, not {0}", nameOf(dtype));
  if (!holdsAllOf(DType::I32, dtype))
    indices = min(isSigned(dtype) ? max(indices, -1) : indices, INT32_MAX);
  return cast(indices, DType::I32);
}

Size clampStart(const Size &start, const Size &count, const Size &size) {
  if (count == size || start.value() == 0)
    return 0;
  return smaller(larger(start, 0), size - count);
}

Val padAndSpread(Val x, Val fill, const Sizes &low, const Sizes &high, IntsRef gaps) {
  LATHE_REQUIRE(low.size() == x.rank() && high.size() == x.rank() && gaps.size() == x.rank(),
                "the padding must have an amount for each axis of {0}", typeText(x.spec()));
  Sizes before, after, starts, sizes;
  bool mayCut = false;
  for (int64_t axis : range(x.rank())) {
    LATHE_REQUIRE(gaps[axis] >= 0, "the padding between elements is {0}", gaps[axis]);
    if (gaps[axis] > 0 && x.shape()[axis] != 0)
      x = spread(x, axis, gaps[axis], fill);
    before.push_back(larger(low[axis], 0));
    after.push_back(larger(high[axis], 0));
    starts.push_back(larger(0 - low[axis], 0));
    sizes.push_back(x.size(axis) + low[axis] + high[axis]);
    // kUnknown is negative too.
    mayCut |= low[axis].value() < 0 || high[axis].value() < 0;
  }
  Val padded = pad(x, before, after, fill);
  return mayCut ? slice(padded, starts, sizes) : padded;
}

Val gatherSlices(Val x, Val indices, const SliceAxes &axes, Sizes sizes) {
  Slices slices(x, indices, axes);
  LATHE_REQUIRE(sizes.size() == x.rank(), "slice_sizes must have a size for each axis of {0}",
                typeText(x.spec()));
  for (int64_t axis : join(axes.collapsed, axes.operandBatch))
    sizes[axis] = 1;
  Sizes whole = x.sizes(), starts = Ints(x.rank(), 0);
  Ints all = range(x.rank());
  Ints picked = keeping(axes.indexed, [&](int64_t axis) { return sizes[axis] != whole[axis]; });
  Ints labels = slices.positionLabels(picked, sizes);

  bool isLookup = labels == slices.batch && !slices.rows.constant();
  if ((slices.isSingle() && !isLookup) || (picked.empty() && axes.operandBatch.empty())) {
    for (int64_t axis : picked)
      starts[axis] = clampStart(Size(slices.start(axis)), sizes[axis], whole[axis]);
    return broadcast(arrange(slice(x, starts, sizes), all, slices.outer),
                     pick(join(sizes, slices.batchSizes()), slices.outer));
  }

  Ints leading = join(axes.operandBatch, picked);
  Sizes kept = sizes;
  for (int64_t axis : leading)
    kept[axis] = whole[axis];
  x = slice(x, starts, kept);
  auto startOf = [&](int64_t axis) {
    Val start = slices.start(axis);
    return is_contained(picked, axis) ? min(max(start, 0), (whole[axis] - sizes[axis]).val())
                                      : start;
  };

  if (picked.size() == 1) {
    int64_t axis = picked[0], batchAxes = slices.shared.size();
    Ints others = otherAxes(axes.operandBatch, x.rank());
    Ints own = keeping(labels, [&](int64_t label) { return !is_contained(slices.shared, label); });
    Val positions = slices.positions(startOf(axis), axis, sizes, labels);
    int64_t place = placeOf(others, axis);
    Val y =
        gather(arrange(x, all, join(axes.operandBatch, others)),
               arrange(positions, labels, join(slices.shared, own)), batchAxes + place, batchAxes);
    IntsRef rest = others;
    return arrange(y, join(slices.shared, rest.take_front(place), own, rest.drop_front(place + 1)),
                   slices.outer);
  }

  Val rows = slices.listsPoints(leading, sizes)
                 ? min(max(slices.rows, 0), Sizes(pick(whole, leading)).vector() - 1)
                 : slices.positionRows(leading, sizes, startOf);
  Ints rest = otherAxes(leading, x.rank());
  return arrange(gatherNd(arrange(x, all, join(leading, rest)), rows), join(labels, rest),
                 slices.outer);
}

Vals scatterSlices(ArrayRef<Val> xs, Val indices, ArrayRef<Val> updates, const SliceAxes &axes,
                   const Merge &merge, bool distinct) {
  LATHE_REQUIRE(!xs.empty() && xs.size() == updates.size(), "each input needs its updates");
  Slices slices(xs[0], indices, axes);
  LATHE_REQUIRE(updates[0].rank() == slices.outer.size(), "the updates must have {0} axes, not {1}",
                slices.outer.size(), updates[0].rank());
  if (is_contained(updates[0].shape(), 0) || is_contained(xs[0].shape(), 0))
    return Vals(xs.begin(), xs.end());
  Ints all = range(slices.rank);
  Sizes whole = xs[0].sizes(), sizes = Ints(slices.rank, 1);
  for (int64_t axis : axes.window)
    sizes[slices.outer[axis]] = updates[0].size(axis);
  if (slices.isSingle())
    return scatterOneSlice(xs, updates, slices, sizes, merge);

  Ints leading = keeping(all, [&](int64_t axis) {
    return is_contained(axes.indexed, axis) || sizes[axis] != whole[axis];
  });
  auto startOf = [&](int64_t axis) {
    Val start = slices.start(axis);
    if (isOne(sizes[axis]) || !is_contained(axes.indexed, axis))
      return start;
    Val fits = greaterEqual(start, 0) & lessEqual(start, (whole[axis] - sizes[axis]).val());
    return select(fits, start, whole[axis].val());
  };
  Ints labels = slices.positionLabels(leading, sizes), rest = otherAxes(leading, slices.rank);
  Val rows;
  if (leading.empty()) {
    // Every update covers all of the operand, which gets an axis to be indexed along.
    rows = zeros(DType::I32, join(slices.batchSizes(), Sizes{1}));
    leading = {-1};
  } else {
    rows = slices.listsPoints(leading, sizes) ? slices.rows
                                              : slices.positionRows(leading, sizes, startOf);
  }
  Ints order = join(leading, rest);
  Vals results = scatterRows(
      mapEach(xs, [&](Val x) { return arrange(x, all, order); }), rows,
      mapEach(updates, [&](Val x) { return arrange(x, slices.outer, join(labels, rest)); }), merge,
      distinct);
  return mapEach(results, [&](Val x) { return arrange(x, order, all); });
}

} // namespace lathe
