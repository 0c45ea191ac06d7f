// What makes a model quick in stock LiteRT.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace lathe::tflite {

/// Adds the passes that follow the optimizer for this target. Unless the model `staysFloat`, they
/// leave out what would widen the range of a tensor or round it more often. If it `isInt8`, a large
/// depthwise filter is split all the same, since its kernel is so slow.
void buildTuner(mlir::OpPassManager &passes, bool staysFloat, bool isInt8);

/// Makes each of those passes known to `lathe opt`.
void registerPasses();

} // namespace lathe::tflite
