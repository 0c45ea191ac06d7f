// Reading weights by output channel, which is their first axis, whatever their order in memory.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::quant {

/// Calls `visit` with the first channel of each band of up to `size`, and a view of the band, on
/// all cores. It must not throw. A large recipe or mapped tensor is not whole in memory at once.
void forEachBand(const Tensor &weights, int64_t size,
                 function_ref<void(int64_t, const Tensor &)> visit);

/// The same with the row-major elements of each band, of a size that suits the cache.
void forEachDenseBand(const Tensor &weights, function_ref<void(int64_t, const Tensor &)> visit);

/// The same with each channel and its elements.
void forEachChannel(const Tensor &weights, function_ref<void(int64_t, ArrayRef<float>)> visit);

/// The greatest magnitude. NaN counts as infinite.
float peakOf(ArrayRef<float> values);
float peakOf(const Tensor &weights);

} // namespace lathe::quant
