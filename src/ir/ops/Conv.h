#pragma once

#include "ir/dialect/Window.h"
#include "tensor/kernels/Convolution.h"

namespace lathe {

/// The kernel of a convolution, whose result has this `shape`.
Tensor padAndConvolve(const Tensor &x, const Filter &filter, const Tensor &bias, Window window,
                      IntsRef shape);

} // namespace lathe
