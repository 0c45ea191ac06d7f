// A device's block of a tensor.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Mesh.h"

namespace lathe::spmd {

/// This device's place among those that differ along `axes`, as an int32 scalar.
Val positionAlong(const Mesh &mesh, IntsRef axes);

/// `x` with `fill` wherever element i along `axis` stands for a place `first` + i outside
/// [0, `size`).
Val fillOutside(Val x, int64_t axis, Val first, int64_t size, Val fill);

/// `x`, a block along `axis` of `size` elements over `axes`, with `fill` as its padding.
Val fillPadding(Val x, int64_t axis, int64_t size, const Mesh &mesh, IntsRef axes, Val fill);

/// The view of `whole` that `device` holds, without padding.
Tensor ownedPart(const Tensor &whole, const Mesh &mesh, const Layout &layout, int64_t device);
/// The same, padded with `fill`.
Tensor blockOf(const Tensor &whole, const Mesh &mesh, const Layout &layout, int64_t device,
               double fill);

/// All mesh axes in `layout`, in its order.
Ints axesOf(const Layout &layout);

} // namespace lathe::spmd
