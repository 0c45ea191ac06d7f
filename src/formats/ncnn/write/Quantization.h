// ncnn's int8: single layers round their input and their weights, and all else stays in float.
#pragma once

#include "quantize/Quantize.h"

namespace lathe::ncnn {

/// Throws a UsageError for a mode or an option that only TFLite has.
void checkQuantization(const quant::Options &options);

quant::Outcome quantizeToInt8(mlir::ModuleOp program, const quant::Options &options);

} // namespace lathe::ncnn
