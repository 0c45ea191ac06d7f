#include "formulas/Scatters.h"

#include "ir/analysis/Work.h"
#include "ir/rewrite/Fold.h"

namespace lathe {
namespace {

/// For each row of `indices`, the int32 number of its place among `sizes`, or -1 if it has none.
Val placesOf(Val indices, const Sizes &sizes) {
  Val places = zeros(DType::I32, {indices.size(0)}), isInside = scalarOf(DType::Bool, true);
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Val index = pickAt(indices, 1, axis), last = (size - 1).val(indices.dtype());
    isInside = isInside & greaterEqual(index, 0) & lessEqual(index, last);
    index = cast(min(max(index, 0), last), DType::I32);
    places = axis == 0 ? index : places * size.val() + index;
  }
  return select(isInside, places, -1);
}

class Scatter {
public:
  Scatter(Combiner combiner, Val table, Val updates, double mostElements)
      : combiner(combiner), table(table), updates(updates), mostElements(mostElements) {}

  /// Each place gathers a list of its updates, which the identity fills up.
  Val atConstantPlaces(IntsRef places) const {
    int64_t height = table.shape()[0], count = std::ssize(places), longest = 1;
    requireAffordable(table.shape());
    Ints met(height, 0);
    for (int64_t place : places)
      if (place >= 0 && combiner != Combiner::Replace)
        longest = std::max(longest, ++met[place]);
    requireAffordable({longest, height, table.shape()[1]});
    Ints lists(longest * height, 0);
    for (int64_t update : range(count))
      if (int64_t place = places[update]; place >= 0)
        lists[(combiner == Combiner::Replace ? 0 : --met[place]) * height + place] = update + 1;
    Val numbers = constant(Tensor::of<int64_t>(lists, {longest, height}).cast(DType::I32));
    return combiner == Combiner::Replace
               ? replacedBy(squeeze(numbers, 0))
               : combine(combiner, table, reduce(combiner, fetched(updates, numbers), 0));
  }

  Val atPlaces(Val places, bool areDistinct) const {
    int64_t height = table.shape()[0], count = places.shape()[0];
    requireAffordable({count, height});
    Val meets = equal(expandAxes(places, 1), iota(table.size(0)));
    bool meetsOnce = combiner == Combiner::Replace || areDistinct;
    if (!meetsOnce && (count == kUnknown || (height != kUnknown && height <= count)))
      return combine(combiner, table, combinedWhere(meets));
    // With fewer updates than places, those of one place are combined among themselves first.
    Val numbers = iota(places.size(0), 0, 2) + 1;
    Val last = reduce(Combiner::Max, cast(meets, DType::I32) * numbers, 0);
    if (combiner == Combiner::Replace)
      return replacedBy(last);
    Val totals = meetsOnce ? updates : combinedWhere(equal(expandAxes(places, 1), places));
    return combine(combiner, table, fetched(totals, last));
  }

private:
  void requireAffordable(IntsRef shape) const {
    LATHE_REQUIRE(elementsIn(shape) <= mostElements,
                  "each place would look through its updates, which takes {0} elements, over the "
                  "limit of {1:F0}",
                  shapeText(shape), mostElements);
  }

  Val identity() const { return constant(identityOf(combiner, table.dtype())); }

  /// The `rows` that `numbers` count from 1, and the identity for 0.
  Val fetched(Val rows, Val numbers) const {
    return gather(padAxis(rows, 0, 1, 0, identity()), numbers);
  }

  /// The table, with the updates that `numbers` count from 1 where those are not 0.
  Val replacedBy(Val numbers) const {
    Val own = iota(table.size(0)) + updates.size(0).val();
    return gather(concat({updates, table}, 0), select(greater(numbers, 0), numbers - 1, own));
  }

  /// For each column of `meets`, the updates of the rows in which it is true, combined.
  Val combinedWhere(Val meets) const {
    requireAffordable(join(meets.shape(), updates.shape().drop_front()));
    return reduce(combiner, select(expandAxes(meets, 2), expandAxes(updates, 1), identity()), 0);
  }

  Combiner combiner;
  Val table, updates;
  double mostElements;
};

} // namespace

Val scatterByGathering(Combiner combiner, Val x, Val indices, Val updates, bool areDistinct,
                       double mostElements) {
  Sizes sizes = x.sizes();
  int64_t depth = indices.shape().back();
  Size count = indices.sizes().sub(0, indices.rank() - 1).product();
  Size height = sizes.sub(0, depth).product(), length = sizes.sub(depth).product();
  Val places = placesOf(reshape(indices, {count, depth}), sizes.sub(0, depth));
  Scatter scatter(combiner, reshape(x, {height, length}), reshape(updates, {count, length}),
                  mostElements);
  Tensor known = height.isStatic() ? constantValue(places) : Tensor();
  return reshape(known ? scatter.atConstantPlaces(known.toVector<int64_t>())
                       : scatter.atPlaces(places, areDistinct),
                 sizes);
}

} // namespace lathe
