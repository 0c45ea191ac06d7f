// Ragged tensors: values, and for each ragged axis the splits, where each row starts and the last
// one ends. Splits, rows and places are int32.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

Val splitsOfLengths(Val lengths);
Val lengthsOfSplits(Val splits);
/// The greatest of a vector of counts, or 0 if there are none.
Val longestOf(Val lengths);

/// The row of each of `count` values, and its place in that row.
struct RaggedPlaces {
  RaggedPlaces(Val splits, const Size &count);
  /// For as many values as the splits say.
  explicit RaggedPlaces(Val splits);

  Val rows, places;
};

/// The splits and values of a row for each range. Scalars stand for all rows.
Vals raggedRanges(Val starts, Val limits, Val steps);
/// The splits and then the values of the chosen `rows`, which may have any rank above 0.
Vals gatherRagged(ArrayRef<Val> splits, Val values, Val rows);
/// `sizes` has one for each ragged axis and the one before, of which a negative one stands for the
/// longest row. Rows are cut, or padded with `fill`.
Val raggedToDense(ArrayRef<Val> splits, Val values, const Sizes &sizes, Val fill);
/// The indices, values and shape of a sparse tensor.
Vals raggedToSparse(ArrayRef<Val> splits, Val values);

/// Rows of ids. `width` is set if all have that length.
struct IdRows {
  static IdRows ofMatrix(Val ids);

  Val splits, ids;
  std::optional<Size> width;
};
/// For each row, the hash from `seed` of each way to take one id from each of `features`. The last
/// feature changes fastest.
IdRows crossHashes(ArrayRef<IdRows> features, uint64_t seed);

} // namespace lathe
