#pragma once

#include "ir/Val.h"

namespace lathe {

/// Moves the transposes of an op's operands behind it, where they may cancel with others.
Replacement sinkTransposes(mlir::Operation *op);

} // namespace lathe
