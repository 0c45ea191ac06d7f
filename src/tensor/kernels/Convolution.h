#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// Slides `filter` (output channels, taps..., channels of a group) over `image` (batch, space...,
/// channels), which has its padding, to give a result of `shape`. `bias` may be null.
Tensor convolve(const Tensor &image, const Tensor &filter, const Tensor &bias, IntsRef strides,
                IntsRef dilations, int64_t groups, IntsRef shape);

} // namespace lathe
