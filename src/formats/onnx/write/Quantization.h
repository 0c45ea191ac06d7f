#pragma once

#include "ir/rewrite/Unsupported.h"
#include "quantize/Quantize.h"

namespace lathe::onnx::writer {

/// Throws a UsageError for what ONNX Runtime, or the opset, has no kernels for.
void checkQuantization(const quant::Options &options, int64_t opset);

quant::Outcome quantizeForRuntime(mlir::ModuleOp program, const quant::Options &options);

/// The ops on floats that the runtime will not fuse with the pairs around them.
Unsupported findFloatOps(mlir::ModuleOp program);

} // namespace lathe::onnx::writer
