// What loops and branches share: passing items through regions, which take only tensors.
#pragma once

#include "format/read/Bookmark.h"
#include "formats/tf/lower/Walk.h"

namespace lathe::tf {

/// The tensors that can stand for any of several items, all of them tensors or all lists.
class Carrier {
public:
  enum class Fit : uint8_t { Fits, Widened, Impossible };

  static bool canCarry(const Item &item) { return item.as<Val>() || item.as<List>(); }
  /// `outside` are tensors from before the region, from which a blank list may take its sizes.
  Carrier(const Item &first, ArrayRef<Val> outside);

  Fit admit(const Item &item);
  /// Prepares for the lists that `earlier` admitted when the same region was lowered before.
  void expect(const Carrier &earlier);
  /// Appends the tensors for an item that was admitted.
  void pack(const Item &item, Vals &tensors) const;
  /// Takes those tensors off the front of `tensors`.
  Item unpack(ArrayRef<Val> &tensors) const;

private:
  /// A tensor from outside and its axis that has this size.
  std::optional<std::pair<Val, int64_t>> sourceOf(const Dim &dim) const;

  ArrayRef<Val> outside;
  bool isList;
  /// The type of the first tensor, or of the first rows that a list had.
  Spec spec;
  ListDeclaration declared;
  List::Axes ragged;
  bool mayBeBlank = false;
};

/// The inputs of the function, and the tensors in `items`.
Vals tensorsAround(const Walk &walk, const Items &items);

/// The bool scalar that TensorFlow takes a condition for, or a failure.
Item truthOf(const Visit &visit, const Item &condition);
/// The value of an integer or bool scalar that is known at compile time.
std::optional<int64_t> knownScalar(const Item &item);

} // namespace lathe::tf
