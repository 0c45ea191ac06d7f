// Changes to a float program that make it lose less when it is quantized.
#pragma once

#include "quantize/Calibrate.h"

namespace lathe::quant {

/// Spells ops with ones that have int8 kernels.
void preferIntegerKernels(Function function);

/// Brings the huge constants that mask a softmax's input down to what is enough to mask it.
void shrinkMasks(Function function, const Calibration &calibration);

/// Scales up the weak output channels of layers, and scales down the weights that read them.
void equalize(Function function, const Calibration &calibration);

} // namespace lathe::quant
