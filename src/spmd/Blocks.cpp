#include "spmd/Blocks.h"

namespace lathe::spmd {

Val fillPadding(Val x, int64_t axis, int64_t size, const Mesh &mesh, IntsRef axes, Val fill) {
  if (size % mesh.count(axes) == 0)
    return x;
  Val places = iota(x.size(axis), axis, x.rank()) + positionAlong(mesh, axes) * x.shape()[axis];
  return select(less(places, size), x, fill);
}

Tensor ownedPart(const Tensor &whole, const Mesh &mesh, const Layout &layout, int64_t device) {
  Ints starts, sizes = mesh.localShape(whole.shape(), layout);
  for (auto [size, total, axes] : llvm::zip(sizes, whole.shape(), layout)) {
    starts.push_back(std::min(mesh.position(device, axes) * size, total));
    size = std::min(size, total - starts.back());
  }
  return whole.slice(starts, sizes);
}

Tensor blockOf(const Tensor &whole, const Mesh &mesh, const Layout &layout, int64_t device,
               double fill) {
  Tensor part = ownedPart(whole, mesh, layout, device);
  Ints shape = mesh.localShape(whole.shape(), layout);
  if (part.shape() == IntsRef(shape))
    return part;
  Tensor block = Tensor::empty(whole.dtype(), shape);
  block.assign(Tensor::scalar(whole.dtype(), fill));
  block.slice(Ints(shape.size()), part.shape()).assign(part);
  return block;
}

int64_t bytesOf(mlir::Value value) {
  return elementCount(Val(value).shape()) * byteWidth(Val(value).dtype());
}

int64_t bytesOf(Val x, const Mesh &mesh, const Layout &layout) {
  return elementCount(mesh.localShape(x.shape(), layout)) * byteWidth(x.dtype());
}

} // namespace lathe::spmd
