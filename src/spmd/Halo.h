// Windows that slide across the borders of blocks.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Mesh.h"

namespace lathe::spmd {

/// What each of `count` devices needs from its neighbours along one image axis of a convolution or
/// pooling, to compute its block of the result.
class Halo {
public:
  Halo(mlir::Operation *op, int64_t axis, int64_t count);

  /// Whether the nearest neighbours have all of it.
  bool isNear() const { return std::max(before, after) <= block; }
  /// The elements that this device's windows cover, with `fill` for the padding.
  Val exchange(Val x, const Mesh &mesh, IntsRef axes, Val fill) const;
  /// Whether each of those places lies in the image, along this axis of a tensor of `rank`.
  Val isInside(int64_t rank, const Mesh &mesh, IntsRef axes) const;

  static Window windowOf(mlir::Operation *op);

private:
  int64_t axis, count, size, block;
  /// Device d covers `length` elements from d * `step` - `low` on.
  int64_t step, low, length;
  int64_t before, after;
};

} // namespace lathe::spmd
