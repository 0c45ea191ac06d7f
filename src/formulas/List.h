// Lists of tensors of one type and rank, as dense tensors.
#pragma once

#include "ir/build/Build.h"

#include <bitset>

namespace lathe {

/// What a model says of a list when it makes one.
struct ListDeclaration {
  /// From an `element_shape` operand: a vector with -1 for an unknown size, or a scalar -1.
  static ListDeclaration of(Val shape);

  /// That operand, where it is at hand.
  Val shape;
  /// The elements' sizes, each perhaps kUnknown. Absent for an unknown rank.
  std::optional<Ints> sizes;
  /// Whether a write past the end makes the list longer.
  bool grows = false;

  bool operator==(const ListDeclaration &) const = default;
};

/// The `element_shape` operand that stands for these sizes.
Val shapeOperand(std::optional<Ints> sizes);

/// A list is blank until the shape of its elements is learnt. From then on element i is `rows[i]`.
/// Along the axes where the elements are not proved equally long, `rows` is padded to the longest,
/// and `extents[i]` holds the sizes of element i, or -1 while it is unset.
struct List {
  using Axes = std::bitset<64>;

  static List blank(const Size &length, ListDeclaration declared);
  static List of(Val rows, ListDeclaration declared);
  /// The pieces of `whole` that have these `lengths` along its first axis.
  static List split(Val whole, Val lengths, ListDeclaration declared);

  bool isBlank() const { return !rows; }
  Size length() const { return rows ? rows.size(0) : reserved; }

  /// A blank list filled with zeros, whose sizes along `axes` are not final.
  List allocated(DType dtype, const Sizes &element, Axes axes = {}) const;
  /// This list, filled with zeros if it is blank. `shape` is a reader's `element_shape`.
  List readable(DType dtype, Val shape) const;
  /// The same elements, with `extents` kept for `axes` too.
  List raggedAlong(Axes axes) const;

  List resized(const Size &length) const;
  /// At least `length` long.
  List grownTo(const Size &length) const;
  List with(const Size &index, Val element) const;
  List scattered(Val indices, Val elements) const;
  List followedBy(const List &other) const;

  // These need a list that is not blank.
  Val at(const Size &index) const;
  List gathered(Val indices) const;
  Val stacked() const;

  /// The elements joined along their first axis, and the int64 length of each. The arguments are
  /// those of `readable`.
  Vals concatenated(DType dtype, Val shape) const;

  bool operator==(const List &) const = default;

  ListDeclaration declared;
  Size reserved = 0;
  Val rows, extents;
  Axes ragged;

private:
  List withRoomFor(Val elements) const;
  Val trimmed(Axes axes) const;
};

} // namespace lathe
