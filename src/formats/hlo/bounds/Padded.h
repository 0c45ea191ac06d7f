#pragma once

#include "ir/build/Build.h"

namespace lathe::hlo {

/// A larger bound most likely comes from the width of a type, and would waste the device's memory.
constexpr int64_t kLargestBound = 1 << 26;

/// The most that `size` can be, and at least 0. It refuses a size of which too little is known,
/// unless there is a `limit`.
int64_t boundOf(const Size &size, std::optional<int64_t> limit = {});

/// A tensor whose sizes may be known only at run time, at the start of each axis of a static one.
/// The rest, its padding, may hold anything.
struct Padded {
  Padded() = default;
  /// Without padding.
  Padded(Val data) : data(data), sizes(data.shape()) {}
  /// An axis of static size loses its padding.
  Padded(Val data, const Sizes &sizes);

  int64_t rank() const { return data.rank(); }
  int64_t bound(int64_t axis) const { return data.shape()[axis]; }
  bool isPadded(int64_t axis) const { return !sizes[axis].isStatic(); }
  bool isStatic() const { return llvm::all_of(sizes, std::mem_fn(&Size::isStatic)); }
  /// The positions along an axis, in a tensor of this rank.
  Val places(int64_t axis) const { return iota(bound(axis), axis, rank()); }

  /// The data with `fill` in the padding of `axes`, or of all.
  Val masked(const Operand &fill, IntsRef axes) const;
  Val masked(const Operand &fill) const { return masked(fill, range(rank())); }
  /// With another size and bound along an axis. The elements stay where they are.
  Padded resized(int64_t axis, const Size &size, int64_t bound) const;
  /// With the elements at the vector `from` along an axis. Any that is out of range gives padding.
  Padded taken(int64_t axis, Val from, const Size &size) const;

  Val data;
  Sizes sizes;
};

/// `x` with zeros added, or with its end cut off, so that it has `shape`.
Val fitted(Val x, IntsRef shape);

/// The results of `op` for operands in place of its own. Nothing if no rule is for it.
std::optional<SmallVector<Padded>> emitPadded(mlir::Operation *op, ArrayRef<Padded> operands);

} // namespace lathe::hlo
