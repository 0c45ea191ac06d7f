#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The discrete Fourier transform along the last axis, in complex128. The inverse divides by the
/// length.
Tensor fourierTransform(const Tensor &x, bool inverse);

} // namespace lathe
