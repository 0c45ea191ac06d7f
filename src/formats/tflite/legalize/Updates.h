// The GPU accelerator's DYNAMIC_UPDATE_SLICE ignores the first start of fewer than four axes, and
// does not clamp a negative one. A RESHAPE on each side would cost the CPU a copy of the whole.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe::tflite::writer {

/// Marks an update whose starts are written as int64, which makes the accelerator decline it.
constexpr llvm::StringLiteral kWideStarts = "tflite.wide_starts";

/// Has loops carry their stacks with a leading axis of size 1. Other updates along the first axis
/// get `kWideStarts`, which needs a newer runtime. Returns whether there are new ops.
bool avoidMisplacedUpdates(mlir::ModuleOp program);

} // namespace lathe::tflite::writer
