// jax.image.resize works on one axis at a time, with a gather or a matrix product. These give a
// resize op where that is what they compute, joined with one before it, and else a null Val.
#pragma once

#include "ir/build/Val.h"

namespace lathe::hlo {

/// The elements of `x` at `positions` along `axis`.
Val gatherAsResize(Val x, int64_t axis, Val positions);

/// `x` with `axis` replaced by its product with `weights` [old size, new size].
Val productAsResize(Val x, int64_t axis, Val weights);

} // namespace lathe::hlo
