// Bounds on the integers that become sizes. `Ranges` will not do: it joins the elements of a shape,
// and it trusts that floats round as real numbers do.
#pragma once

#include "ir/build/Val.h"

namespace lathe::hlo {

struct Interval {
  double low, high;
};

/// What `size` may be for any inputs, in a program whose shapes are static.
Interval intervalOf(const Size &size);

} // namespace lathe::hlo
