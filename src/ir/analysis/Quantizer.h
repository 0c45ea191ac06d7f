// What the integers of a quantized input or output stand for.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// The quantize op that gives the integers of `levels`, or else a dequantize op that reads them,
/// perhaps after they are moved about. Null if there is neither.
mlir::Operation *quantizerOf(Val levels);

} // namespace lathe
