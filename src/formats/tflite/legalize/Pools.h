// LiteRT's max pool skips a NaN or gives an infinity for it, and XNNPACK's average gives -inf.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe::tflite::writer {

/// Puts NaN back into the results of pools, but for those next to a layer with weights.
void keepNanInPools(mlir::ModuleOp program);

} // namespace lathe::tflite::writer
