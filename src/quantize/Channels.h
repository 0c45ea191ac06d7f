// Reading weights by output channel, which is their first axis, whatever their order in memory.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::quant {

/// Calls `visit` with each channel and its elements, on all cores. It must not throw.
void forEachChannel(const Tensor &weights, function_ref<void(int64_t, ArrayRef<float>)> visit);

/// The greatest magnitude. NaN counts as infinite.
float peakOf(ArrayRef<float> values);
float peakOf(const Tensor &weights);

} // namespace lathe::quant
