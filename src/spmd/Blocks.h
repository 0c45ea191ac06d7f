// A device's block of a tensor.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/MeshOps.h"

namespace lathe::spmd {

/// The most devices whose blocks are all computed in one place, by the interpreter or in one file.
constexpr int64_t kMostDevices = 512;

/// `x`, a block along `axis` of `size` elements over `axes`, with `fill` as its padding.
Val fillPadding(Val x, int64_t axis, int64_t size, const Mesh &mesh, IntsRef axes, Val fill);

/// The view of `whole` that `device` holds, without padding.
Tensor ownedPart(const Tensor &whole, const Mesh &mesh, const Layout &layout, int64_t device);
/// The same, padded with `fill`.
Tensor blockOf(const Tensor &whole, const Mesh &mesh, const Layout &layout, int64_t device,
               double fill);

int64_t bytesOf(mlir::Value value);
/// Of one device's block.
int64_t bytesOf(Val x, const Mesh &mesh, const Layout &layout);

} // namespace lathe::spmd
