// ncnn's int8: single layers round their input and their weights, and all else stays in float.
#pragma once

#include "quantize/Quantize.h"

namespace lathe::ncnn {

/// Gives convolutions, dense layers and lookups the form in which they will be written.
void expandForQuantization(mlir::ModuleOp program);

extern const quant::Scheme kInt8Scheme;

} // namespace lathe::ncnn
