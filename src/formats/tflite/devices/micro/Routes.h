// What TFLite Micro lacks, from the kernels that it has.
#pragma once

#include "formats/tflite/legalize/Routes.h"

namespace lathe::tflite::writer::micro {

/// Ops on integers and truth values, and conversions.
Route routeIntegers(mlir::Operation *op);
/// Powers, angles and searches, and the kernels that need no guard there.
Route routeMath(mlir::Operation *op);

/// Computes in int32 the int64 values of which that loses nothing, and the indices of lookups.
void narrowInt64(mlir::ModuleOp program);
/// Has the ops on quantized uint8 work on the int8 that stands for the same reals.
void signBytes(mlir::Operation *program);

} // namespace lathe::tflite::writer::micro
