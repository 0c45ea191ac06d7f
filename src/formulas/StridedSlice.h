#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Numbers that may lie far past the end of an axis.
struct Places : Sizes {
  using Sizes::Sizes;
  /// One that int32 cannot hold becomes the nearest that it can.
  Places(Val list);
};

/// NumPy's basic indexing, as TensorFlow and TFLite encode it. Bit i of a mask speaks of entry i.
struct StridedSlice {
  Places begin, end, strides;
  int64_t beginMask = 0, endMask = 0, ellipsisMask = 0, newAxisMask = 0, shrinkMask = 0;

  /// x[...]
  Val read(Val x) const;
  /// `x` after x[...] = value.
  Val write(Val x, Val value) const;
};

} // namespace lathe
