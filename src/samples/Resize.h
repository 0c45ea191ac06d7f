// Brings images and sounds to the size that a model takes.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::samples {

/// A dense uint8 image with `size` pixels along `axis`, which is 0 or 1. The filter is a triangle
/// that widens as the image shrinks. It rounds as Pillow's BILINEAR does, on which most models
/// have been trained.
Tensor resizeAxis(const Tensor &image, int64_t axis, int64_t size);

/// Dense float32 frames x channels, from one rate to another. The filter is that of SciPy's
/// resample_poly: a sinc of ten lobes on each side, under a Kaiser window.
Tensor resample(const Tensor &frames, int64_t from, int64_t to);

} // namespace lathe::samples
