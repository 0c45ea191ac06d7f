// How far a result is from the right one.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

/// The greatest difference: for floats relative to each value plus the median one, and for
/// integers in steps. It is infinite if the shapes, or the places of NaN or infinity, differ.
double errorOf(const Tensor &got, const Tensor &want);

/// What to say in place of an infinite `errorOf`.
constexpr const char *kIncomparable = "other shapes, or NaN or infinity in other places";

/// The root of the squared error over the squared values. Integers may be levels around a zero
/// point, so where they vary, they are measured from their mean.
double noiseOf(const Tensor &got, const Tensor &want);

/// Short floats are allowed ten of their own steps.
double toleranceFor(DType dtype, double asked);

} // namespace lathe
