// Splitting, padding and rolling.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Amounts before and after each axis.
struct Margins {
  /// From a list (before, after, before, after, ...) that has a pair for each of `count` axes.
  static Margins ofPairs(const Sizes &pairs, int64_t count);
  /// With zeros for `leading` axes in front, and for others behind up to `rank`.
  Margins within(int64_t rank, int64_t leading) const;

  Sizes low, high;
};

/// Pads the axes after the batch by a pair each, and moves blocks of them into the batch.
Val padIntoBatch(Val x, IntsRef block, const Sizes &pairs);
/// The inverse.
Val cropOutOfBatch(Val x, IntsRef block, const Sizes &pairs);

enum class Padding : uint8_t { Constant, Reflect, Edge, Wrap };
/// A negative amount cuts, and what is cut off is not mirrored. `fill` is for Constant.
Val padOrCut(Val x, Sizes low, Sizes high, Padding mode, Val fill);

/// The parts of an axis. Each is emitted when it is asked for.
class Split {
public:
  static Split evenly(Val x, int64_t axis, int64_t count);
  /// One length may be -1, for what the others leave.
  static Split byLengths(Val x, int64_t axis, Sizes lengths);
  /// Into its elements, without the axis.
  static Split unstacked(Val x, int64_t axis, int64_t count);

  Val operator()(int64_t index) const;

private:
  Split(Val x, int64_t axis) : x(x), axis(axis) {}

  Val x;
  int64_t axis;
  /// For equal parts one length, and no starts. For elements, neither.
  Sizes starts, lengths;
};

/// Moves each element `shift` places on, and those at the end to the front.
Val roll(Val x, int64_t axis, const Size &shift);
/// With no axes, drops all of size 1, for which the shape must be static.
Val squeezeOrAll(Val x, IntsRef axes);

} // namespace lathe
