#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// Slides `filter` (output channels, taps..., channels of a group) over `image` (batch, space...,
/// channels), which has its padding, and fills `result`. `bias` may be null.
void convolve(const Tensor &result, const Tensor &image, const Tensor &filter, const Tensor &bias,
              IntsRef strides, IntsRef dilations, int64_t groups);

} // namespace lathe
