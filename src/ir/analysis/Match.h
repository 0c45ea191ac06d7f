// What an op computes, whatever its class. Each takes null for an op that matches nothing.
#pragma once

#include "ir/dialect/Ops.h"

namespace lathe {

/// Whether `op` computes one of `functions`.
bool computes(mlir::Operation *op, ArrayRef<Unary> functions);
bool computes(mlir::Operation *op, ArrayRef<Binary> functions);

/// How `op` joins many elements into one, if it does.
std::optional<Combiner> combinerOf(mlir::Operation *op);

} // namespace lathe
