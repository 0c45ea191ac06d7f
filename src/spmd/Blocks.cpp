#include "spmd/Blocks.h"

#include "ir/dialect/MeshOps.h"

namespace lathe::spmd {

Val positionAlong(const Mesh &mesh, IntsRef axes) {
  Ints strides = rowMajorStrides(mesh.sizes);
  Val id = deviceId(), place = scalarOf(DType::I32, 0);
  for (int64_t axis : axes)
    place = place * mesh.sizes[axis] + rem(id / strides[axis], mesh.sizes[axis]);
  return place;
}

Val fillOutside(Val x, int64_t axis, Val first, int64_t size, Val fill) {
  Val places = iota(x.size(axis), axis, x.rank()) + first;
  return select(greaterEqual(places, 0) & less(places, size), x, fill);
}

Val fillPadding(Val x, int64_t axis, int64_t size, const Mesh &mesh, IntsRef axes, Val fill) {
  if (size % mesh.count(axes) == 0)
    return x;
  return fillOutside(x, axis, positionAlong(mesh, axes) * x.shape()[axis], size, fill);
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

Ints axesOf(const Layout &layout) {
  Ints all;
  for (const Ints &axes : layout)
    all.append(axes);
  return all;
}

} // namespace lathe::spmd
