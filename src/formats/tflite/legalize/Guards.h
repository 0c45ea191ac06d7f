// LiteRT prepares both branches of a condition, and the body of a loop, for the sizes at hand, even
// if they will not run. It stops at an operator whose result it can size only by running it.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe::tflite::writer {

/// Whether a kernel in `region` could refuse to be prepared for some sizes.
bool mayRejectSizes(mlir::Region &region);

/// Puts each such loop that may not run at all under a condition, which is cheaper to guard than
/// every step. Returns whether there was any.
bool guardLoops(mlir::ModuleOp program);

/// Whether `guardLoops` had to leave `loop` as it is, since its condition cannot be tested twice.
bool needsGuardInBody(WhileOp loop);

} // namespace lathe::tflite::writer
