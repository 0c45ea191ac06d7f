#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// Whether `tensor` is large, and computed from a far smaller one, as a broadcast or a range is. To
/// spell it out would take time and room out of all proportion to the model.
inline bool isVastlyUnpacked(const Tensor &tensor) {
  constexpr int64_t kMostElements = 1 << 24, kMostElementsPerByte = 256;
  return tensor.size() > std::max(kMostElements, kMostElementsPerByte * tensor.sourceBytes());
}

} // namespace lathe
