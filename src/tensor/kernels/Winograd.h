// A 3x3 convolution in a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks". Its error is a few millionths of the largest
// values nearby, and it spreads NaN, so it is for estimates and never for the reference.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// How many times larger a filter becomes.
constexpr int64_t kWinogradGrowth = 4;

/// Whether it works, and pays, for a filter and a result of these shapes. Unknown is negative.
bool fitsWinograd(IntsRef filter, IntsRef result);

/// Whether each output channel of the filter with these `panels` has weights of both signs, or
/// none. One of one sign may count, and what reads a count may tell zero from nearly zero.
bool suitsWinograd(const Tensor &panels);

/// The panels of 36 matrices, from those of a filter.
Tensor winogradFilter(const Tensor &panels);

/// All are dense and float32. `low` is the padding before each spatial axis.
void convolveByWinograd(const Tensor &out, const Tensor &image, const Tensor &filter,
                        const Tensor &bias, IntsRef low);

} // namespace lathe
