// Constant tables whose keys are integers.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

struct LookupTable {
  /// From a vector of keys, and a value for each along the first axis. Equal keys must have
  /// one value. Those among `ignored` do not count.
  static LookupTable of(const Tensor &keys, const Tensor &values, IntsRef ignored = {});

  /// The value of each of `ids`, or else `fallback`.
  Val find(Val ids, Val fallback) const;

  /// Both are constants. The keys ascend.
  Val keys, values;
};

} // namespace lathe
