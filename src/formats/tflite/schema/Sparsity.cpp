#include "formats/tflite/schema/Sparsity.h"

#include "tensor/Shape.h"

namespace lathe::tflite {

SmallVector<SparseLevel> SparseLayout::levelsFor(IntsRef shape) const {
  if (blocked.size() > shape.size() || blocks.size() != blocked.size() ||
      order.size() != shape.size() + blocked.size() || !isPermutation(order))
    return {};
  Ints extents(shape), strides = rowMajorStrides(shape);
  for (auto [axis, block] : llvm::zip(blocked, blocks)) {
    if (axis < 0 || axis >= shape.size() || block <= 0 || extents[axis] % block != 0)
      return {};
    extents.push_back(block);
    strides.push_back(int64_t{strides[axis]});
    extents[axis] /= block;
    strides[axis] *= block;
  }
  SmallVector<SparseLevel> levels;
  for (auto [level, axis] : llvm::enumerate(order))
    levels.push_back({extents[axis], strides[axis], llvm::is_contained(compressed, level)});
  return levels;
}

} // namespace lathe::tflite
