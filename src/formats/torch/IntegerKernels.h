// Dynamic quantization is spelled out in an exported graph, and runtimes have kernels for it.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe::torch {

/// On a scale, the name of the tensor that it was chosen to cover. On the op that quantizes that
/// tensor with it to 8 bits, a mere mark.
constexpr StringRef kCovers = "torch.covers";

/// A cast, which leaves a matrix of int8 weights as small as it is.
Val convertedTo(Val x, DType dtype);

/// Gives the rounding of layers' inputs over to the runtime, and takes the marks away.
void chooseIntegerKernels(Function function);

} // namespace lathe::torch
