#include "formulas/Sparse.h"

#include "formulas/Arrays.h"
#include "formulas/Ragged.h"
#include "formulas/Segments.h"
#include "support/Limits.h"

namespace lathe {
namespace {

using enum DType;

Val placesOf(Val mask) { return flatten(nonzero(mask)); }

/// One stable sort for each column, since a flat index could overflow.
Val orderOf(Val indices) {
  LATHE_REQUIRE(indices.rank() == 2 && indices.dim(1).isStatic(),
                "the rank of a sparse tensor must be known at compile time");
  Val order = iota(indices.size(0));
  for (int64_t axis : llvm::reverse(llvm::seq(indices.shape()[1])))
    order = gather(order, sort(gather(pickAt(indices, 1, axis), order), 0)[1]);
  return order;
}

/// The runs of equal rows among ordered indices.
struct Runs {
  explicit Runs(Val indices) {
    Val turns = iota(indices.size(0));
    isFirst = equal(turns, 0);
    if (indices.dim(1) != 0)
      isFirst = isFirst |
                reduce(Combiner::Max, notEqual(indices, gather(indices, max(turns - 1, 0))), {1});
    ids = scan(Combiner::Sum, cast(isFirst, I32), 0) - 1;
  }

  /// For each entry, the combination of the `values` of its run.
  Val combined(Combiner combiner, Val values) const {
    Val start = broadcast(constant(identityOf(combiner, values.dtype())), values.sizes());
    return gather(scatter(combiner, start, expandAxes(ids, {1}), values, {.inRange = true}), ids);
  }

  Val isFirst, ids;
};

Val leadingColumns(Val indices) { return sliceAxis(indices, 1, 0, indices.size(1) - 1); }

/// With a last column that counts the equal rows before each.
Val numbered(Val indices) {
  Val order = orderOf(indices), turns = iota(indices.size(0));
  Val earlier = turns - Runs(gather(indices, order)).combined(Combiner::Min, turns);
  return concat({indices, expandAxes(cast(gather(earlier, sort(order, 0)[1]), I64), {1})}, 1);
}

/// A vector of `rank` zeros, with `value` for `axis`.
Val onlyAlong(int64_t axis, int64_t rank, Val value) {
  return select(equal(iota(rank), axis), value, 0);
}

} // namespace

Sparse Sparse::packed(Val mask, Val values) {
  Val found = nonzero(mask), counts = countTrue(mask);
  Val places = scan(Combiner::Sum, cast(mask, I32), 1, /*exclusive=*/true);
  return {stack({pickAt(found, 1, 0), cast(gatherNd(places, found), I64)}, 1),
          gatherNd(values, found), cast(stack({mask.size(0).val(), longestOf(counts)}, 0), I64)};
}

int64_t Sparse::rank() const {
  LATHE_REQUIRE(indices.rank() == 2 && shape.rank() == 1,
                "a sparse tensor cannot have the indices {0} and the shape {1}",
                typeText(indices.spec()), typeText(shape.spec()));
  Dim rank = unify(indices.dim(1), shape.dim(0), "the ranks of a sparse tensor");
  LATHE_REQUIRE(rank.isStatic() && rank.value() <= limits::kRank,
                "the rank of a sparse tensor must be known at compile time, and at most {0}",
                limits::kRank);
  return rank.value();
}

Sparse Sparse::at(Val places) const {
  return {gather(indices, places), gather(values, places), shape};
}

Sparse Sparse::where(Val mask) const { return at(placesOf(mask)); }

Sparse Sparse::ordered() const { return at(orderOf(reshape(indices, {indices.size(0), rank()}))); }

Sparse Sparse::collapsed(IntsRef axes, bool keepAxes) const {
  Ints stays(rank(), 1), kept;
  for (int64_t axis : axes)
    stays[normalizeAxis(axis, rank())] = 0;
  for (int64_t axis : range(rank()))
    if (stays[axis])
      kept.push_back(axis);
  if (keepAxes) {
    Val mask = intsConstant(stays, I64);
    return {indices * mask, values, shape * mask + (1 - mask)};
  }
  return {gather(indices, intsConstant(kept), 1), values, gather(shape, intsConstant(kept))};
}

Sparse Sparse::merged(Combiner combiner) const {
  Sparse all = ordered();
  Runs runs(all.indices);
  all.values = runs.combined(combiner, all.values);
  return all.where(runs.isFirst);
}

Val Sparse::dense(Combiner combiner) const {
  Sizes sizes(reshape(shape, {rank()}));
  Val places = zeros(I64, {indices.size(0)});
  for (auto [axis, size] : llvm::enumerate(sizes))
    places = places * size.val(I64) + column(axis);
  return reshape(combiner == Combiner::Sum
                     ? combineSegments(combiner, values, places, sizes.product())
                     : segmentExtremes(combiner, values, places, sizes.product()),
                 sizes);
}

Sparse Sparse::sliced(Val start, Val size) const {
  Sparse moved{indices - start, values, max(min(size, shape - start), 0)};
  return moved.where(
      reduce(Combiner::Min, greaterEqual(moved.indices, 0) & less(moved.indices, size), {1}));
}

Val Sparse::softmax() const {
  Sparse all = ordered();
  Runs rows(leadingColumns(all.indices));
  Val powers = exp(all.values - rows.combined(Combiner::Max, all.values));
  return powers / rows.combined(Combiner::Sum, powers);
}

Val Sparse::meeting(Val other) const {
  other = raiseRank(other, rank());
  return gatherNd(other, min(indices, cast(shapeOf(other), I64) - 1));
}

Val Sparse::valuesAt(Val wanted) const {
  Val all = concat({numbered(wanted), numbered(indices)}, 0), order = orderOf(all);
  Val sums = Runs(gather(all, order))
                 .combined(Combiner::Sum, gather(padAxis(values, 0, wanted.size(0), 0), order));
  return gather(sums, sliceAxis(sort(order, 0)[1], 0, 0, wanted.size(0)));
}

Sparse concatSparse(ArrayRef<Sparse> parts, int64_t axis) {
  LATHE_REQUIRE(!parts.empty(), "there is nothing to join");
  int64_t rank = parts[0].rank();
  axis = normalizeAxis(axis, rank);
  Vals indices, values;
  Val end = scalarOf(I64, 0);
  for (const Sparse &part : parts) {
    indices.push_back(part.indices + onlyAlong(axis, rank, end));
    values.push_back(part.values);
    end = end + pickAt(part.shape, 0, axis);
  }
  return Sparse{concat(indices, 0), concat(values, 0),
                select(equal(iota(rank), axis), end, parts[0].shape)}
      .ordered();
}

SparseUnion::SparseUnion(const Sparse &a, const Sparse &b) {
  Val all = concat({a.indices, b.indices}, 0), order = orderOf(all);
  all = gather(all, order);
  Runs runs(all);
  // Each run starts with the entry of `a` and ends with that of `b`, if they have one.
  Val starts = cast(placesOf(runs.isFirst), I32), count = a.indices.size(0).val();
  Val lengths = lengthsOfSplits(concat({starts, all.size(0).vector()}, 0));
  Val heads = gather(order, starts), tails = gather(order, starts + lengths - 1);
  Val values = concat({a.values, b.values}, 0);
  indices = gather(all, starts);
  inFirst = less(heads, count);
  inSecond = greaterEqual(tails, count);
  first = select(inFirst, gather(values, heads), 0);
  second = select(inSecond, gather(values, tails), 0);
}

SparseUnion SparseUnion::withRepeats(const Sparse &a, const Sparse &b) {
  SparseUnion both({numbered(a.indices), a.values}, {numbered(b.indices), b.values});
  both.indices = leadingColumns(both.indices);
  return both;
}

Sparse membersOf(const Sparse &sets) {
  Val members = concat(
      {sliceAxis(sets.indices, 1, 0, sets.rank() - 1), expandAxes(cast(sets.values, I64), {1})}, 1);
  return {members, broadcast(scalarOf(I32, 1), {members.size(0)}), sets.shape};
}

Sparse setsOf(Val members, DType dtype, Val shape) {
  Val owners = leadingColumns(members), turns = iota(members.size(0));
  Val places = turns - Runs(owners).combined(Combiner::Min, turns);
  return {concat({owners, expandAxes(cast(places, I64), {1})}, 1),
          cast(pickAt(members, 1, owners.size(1)), dtype),
          concat({sliceAxis(shape, 0, 0, owners.size(1)),
                  expandAxes(cast(longestOf(places + 1), I64), {0})},
                 0)};
}

FilledRows::FilledRows(Val rows, const Size &count)
    : isEmpty(equal(segmentSizes(rows, count), 0)), added(placesOf(isEmpty)),
      order(sort(cast(concat({rows, added}, 0), I32), 0)[1]),
      places(cast(sliceAxis(sort(order, 0)[1], 0, 0, rows.size(0)), I64)) {}

Val FilledRows::merged(Val given, Val fill) const {
  return gather(concat({given, broadcast(fill, given.sizes().with(0, added.size(0)))}, 0), order);
}

Vals filledRowsGradients(Val dy, Val places) {
  Val isAdded = equal(segmentSizes(places, dy.size(0)), 0);
  return {gather(dy, places), reduce(Combiner::Sum, select(isAdded, dy, 0), {0})};
}

} // namespace lathe
