#pragma once

#include "mlir/IR/Operation.h"

namespace lathe::tflite::writer {

/// Rotates 32-bit words, as ThreeFry does, without LiteRT's slow kernel for shifts.
void multiplyRotations(mlir::Operation *root);

} // namespace lathe::tflite::writer
