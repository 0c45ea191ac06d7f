// The one description of an op's axes that passes about dimensions read.
#pragma once

#include "ir/build/Val.h"
#include "ir/dialect/Dialect.h"

namespace lathe {

/// An op as a nest of loops, one for each factor. A matrix product is (i,k),(k,j) -> (i,j), where k
/// is reduced by a sum. An axis without factors is broadcast, or has no relation to any other.
struct Factors {
  enum class Kind : uint8_t {
    /// Each index is computed alone, and in the same way.
    Parallel,
    /// The results lack it. Results over parts of it can be joined by `combiner`.
    Reduced,
    /// A window slides along it.
    Windowed,
    /// Indices in another operand pick along it.
    Indexed,
    /// The op needs all of it. Its size may differ from tensor to tensor.
    Whole,
  };
  struct Factor {
    Dim size;
    Kind kind;
    Combiner combiner;
  };
  /// The factors of one axis, major first. Only a reshape has more than one.
  using Axis = SmallVector<int64_t, 1>;
  using Axes = SmallVector<Axis, 4>;

  /// For a pointwise op, `aligned`. For any other, no factors yet.
  explicit Factors(mlir::Operation *op);
  /// One factor for each axis of the results, shared with the data operands' last axes unless they
  /// broadcast. They are parallel but for `whole`.
  static Factors aligned(mlir::Operation *op, IntsRef whole = {});

  /// Adds a factor, and returns the axis that is made of it alone.
  Axis add(Dim size, Kind kind = Kind::Parallel, Combiner combiner = Combiner::Sum);
  bool isParallel(const Axis &axis) const;

  SmallVector<Factor, 4> factors;
  SmallVector<Axes, 2> operands;
  SmallVector<Axes, 1> results;
};

/// A rearrangement of axes: new axis i is the old axes `groups[i]`, merged. A group of several
/// holds only parallel factors, and an empty group is a new axis of size 1.
struct AxisMap {
  static AxisMap permutation(IntsRef perm);

  int64_t newAxis(int64_t oldAxis) const;
  /// Sorted.
  Ints newAxes(IntsRef oldAxes) const;
  /// Rearranges a value for each axis. An axis that is merged or new gets `neutral`.
  Sizes perAxis(const Sizes &old, int64_t neutral) const;
  Sizes shape(const Sizes &old) const;

  SmallVector<Ints, 6> groups;
};

} // namespace lathe
