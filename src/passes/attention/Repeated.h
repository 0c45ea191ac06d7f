#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// A tensor in which each of some heads along `axis` stands `copies` times in a row.
struct Repeated {
  Val heads;
  int64_t axis, copies;
};

/// `x` as a broadcast or tile of a new axis that is then merged with the one before it.
std::optional<Repeated> repeatedIn(Val x);

} // namespace lathe
