#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The axes from the longest stride to the shortest. Transposed by these, a tensor is read in the
/// order in which it lies.
inline Ints axesInMemoryOrder(const Tensor &tensor) {
  Ints order = range(tensor.rank());
  llvm::sort(order, [steps = tensor.strides()](int64_t a, int64_t b) {
    return std::pair(-std::abs(steps[a]), a) < std::pair(-std::abs(steps[b]), b);
  });
  return order;
}

} // namespace lathe
