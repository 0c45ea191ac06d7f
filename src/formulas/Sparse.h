// Sparse tensors: int64 indices [count, rank], a value for each row of them, and an int64 shape.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

struct Sparse {
  /// The true elements of `mask`, moved to the front of its rows, with the `values` there.
  static Sparse packed(Val mask, Val values);

  /// It must be static.
  int64_t rank() const;
  Val column(int64_t axis) const { return pickAt(indices, 1, axis); }
  Vals parts() const { return {indices, values, shape}; }

  /// The entries at `places`.
  Sparse at(Val places) const;
  Sparse where(Val mask) const;
  /// In row-major order. Equal indices keep theirs.
  Sparse ordered() const;
  /// Without those axes, or with a size of 1 for each. Indices may then repeat.
  Sparse collapsed(IntsRef axes, bool keepAxes) const;
  /// In order, with one entry for those that have equal indices.
  Sparse merged(Combiner combiner) const;
  /// Where no entry is, it holds zero. `combiner` is Sum or Max.
  Val dense(Combiner combiner) const;
  Sparse sliced(Val start, Val size) const;
  /// The values of a softmax over the entries along the last axis, in row-major order.
  Val softmax() const;
  /// The element of a dense tensor that each entry meets, if it is broadcast to the shape.
  Val meeting(Val other) const;
  /// For each row of `wanted`, the value with those indices, or zero. Repeats are matched in turn.
  Val valuesAt(Val wanted) const;

  Val indices, values, shape;
};

Sparse concatSparse(ArrayRef<Sparse> parts, int64_t axis);

/// The entries that either of two tensors has, in order.
struct SparseUnion {
  /// Equal indices become one entry.
  SparseUnion(const Sparse &a, const Sparse &b);
  /// Here an index that repeats within a tensor stays, and meets the other's repeats in turn.
  static SparseUnion withRepeats(const Sparse &a, const Sparse &b);

  /// For each tensor its values, with zeros for those that it lacks, and whether it has each.
  Val indices, first, second, inFirst, inSecond;
};

/// Sets lie along the last axis. This has an entry for each member, whose last index it is.
Sparse membersOf(const Sparse &sets);
/// The inverse, for members that are in order. `shape` is that of the sets that they come from.
Sparse setsOf(Val members, DType dtype, Val shape);

/// The order of the entries once one is added to each empty row, and what else that takes.
struct FilledRows {
  FilledRows(Val rows, const Size &count);

  /// The `given` entries with `fill` for the added ones, to which it is broadcast, in order.
  Val merged(Val given, Val fill) const;

  /// `added` are the int64 numbers of the empty rows. `order` counts those after the given entries,
  /// and `places` says where each given entry went.
  Val isEmpty, added, order, places;
};
/// The gradients of the given values and of the one that fills.
Vals filledRowsGradients(Val dy, Val places);

} // namespace lathe
