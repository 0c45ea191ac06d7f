// Images as a model's input.
#pragma once

#include "samples/Input.h"

namespace lathe::samples {

/// Throws a UsageError for numbers that are no normalization.
void checkNormalization(ArrayRef<double> normalize);

/// A PNG or JPEG file, upright and with the size and channels of `input`, as 1 x height x width x
/// channels of uint8.
Tensor readImage(StringRef bytes, const Input &input);

/// Images from `readImage` with the values, the type and the order of axes that `input` has.
Tensor scalePixels(const Tensor &images, const Input &input, ArrayRef<double> normalize);

} // namespace lathe::samples
