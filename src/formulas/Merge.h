#pragma once

#include "ir/build/Val.h"
#include "ir/dialect/Dialect.h"

namespace lathe {

/// How a reduction or a scatter joins two sets of values, element by element.
struct Merge {
  /// Takes the earlier set and then the later one, all of one shape, and gives a set of that shape.
  /// It may be null if there is a `combiner`.
  std::function<Vals(ArrayRef<Val>)> function;
  /// Set if this is all that `function` does to each pair.
  std::optional<Combiner> combiner;

  Vals operator()(ArrayRef<Val> earlier, ArrayRef<Val> later) const;
};

/// `function` of each of `xs`.
Vals mapEach(ArrayRef<Val> xs, function_ref<Val(Val)> function);
/// The first of each, then the second of each, and so on, as a comparator takes them.
Vals interleaved(ArrayRef<Val> left, ArrayRef<Val> right);

} // namespace lathe
