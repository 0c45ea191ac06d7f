// The modes that leave activations in float32.
#pragma once

#include "mlir/IR/IRMapping.h"
#include "quantize/Calibrate.h"
#include "quantize/Options.h"

namespace lathe::quant {

/// Up to this many elements save little more than their scales and operators take.
constexpr int64_t kLeastWeights = 1024;

/// Whether `mode` stores the weights of `op` in fewer bits. For float16, such ops are constants.
bool hasShrinkableWeights(mlir::Operation *op, Mode mode);

/// Changes the `copies` of the `chosen` ops of the float program.
void shrinkWeights(ArrayRef<mlir::Operation *> chosen, const mlir::IRMapping &copies,
                   const Calibration &calibration, Mode mode);

} // namespace lathe::quant
