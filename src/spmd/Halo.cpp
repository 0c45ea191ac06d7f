#include "spmd/Halo.h"

#include "ir/dialect/MeshOps.h"
#include "spmd/Blocks.h"

namespace lathe::spmd {

Window Halo::windowOf(mlir::Operation *op) {
  return isa<PoolOp>(op) ? Window::of(PoolOp(op)) : Window::of(ConvOp(op));
}

Halo::Halo(mlir::Operation *op, int64_t axis, int64_t count)
    : axis(axis), count(count), size(Val(op->getOperand(0)).shape()[axis]),
      block(llvm::divideCeilSigned(size, count)) {
  Window window = windowOf(op);
  int64_t extent =
      isa<PoolOp>(op) ? PoolOp(op).getExtent()[axis - 1] : Val(op->getOperand(1)).shape()[axis];
  int64_t results = llvm::divideCeilSigned(Val(op->getResult(0)).shape()[axis], count);
  step = results * window.strides[axis - 1];
  low = window.low[axis - 1];
  length = step - window.strides[axis - 1] + window.reach(axis - 1, extent);
  // The covered part drifts against the block at a constant rate, so the ends need the most.
  int64_t drift = (count - 1) * (step - block);
  before = std::max<int64_t>(low - std::min<int64_t>(drift, 0), 0);
  after = std::max<int64_t>(length - low - block + std::max<int64_t>(drift, 0), 0);
}

Val Halo::exchange(Val x, const Mesh &mesh, IntsRef axes, Val fill) const {
  auto fromNeighbour = [&](int64_t direction, int64_t start, int64_t width) {
    Ints sources = range(direction, count + direction);
    llvm::replace(sources, count, int64_t{-1});
    Val edge = sliceAxis(x, axis, start, width);
    return width == 0 ? edge : permute(edge, sources, mesh, axes);
  };
  Val previous = fromNeighbour(-1, block - before, before);
  Val wide = concat({previous, x, fromNeighbour(1, 0, after)}, axis);
  Val position = positionAlong(mesh, axes);
  Size start =
      step == block ? Size(before - low) : Size(position * (step - block) + (before - low));
  return select(isInside(x.rank(), mesh, axes), sliceAxis(wide, axis, start, length), fill);
}

Val Halo::isInside(int64_t rank, const Mesh &mesh, IntsRef axes) const {
  Val places = iota(length, axis, rank) + (positionAlong(mesh, axes) * step - low);
  return greaterEqual(places, 0) & less(places, size);
}

} // namespace lathe::spmd
