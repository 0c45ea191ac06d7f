// XLA's dot and convolution. Each refuses axes that do not fit its operands.
#pragma once

#include "formulas/Rearranging.h"

namespace lathe {

/// `product` of two tensors, in a type that holds them and the result.
Val productIn(DType result, Val a, Val b, function_ref<Val(Val, Val)> product);

struct DotAxes {
  Ints aBatch, bBatch, aSummed, bSummed;
};
/// The result has the batch, then the other axes of `a`, and then those of `b`.
Val dotGeneral(Val a, Val b, const DotAxes &axes);

/// Where each tensor has the axes of `conv`: the batch or the kernel's outputs, the spatial ones,
/// and the channels.
struct ConvAxes {
  Ints input, kernel, output;
};

struct GeneralConv {
  Val operator()(Val x, Val kernel) const;

  ConvAxes axes;
  /// These have an element for each spatial axis. Padding may be negative.
  Ints strides, inputDilations, kernelDilations;
  Margins padding;
  int64_t featureGroups = 1, batchGroups = 1;
  /// The kernel's axes to reverse, counting the spatial ones from 1.
  Ints reversed;
};

} // namespace lathe
