// Constant folding, through the kernels that the interpreter runs.
#pragma once

#include "ir/dialect/Computation.h"

namespace lathe {

/// Constants for the results of `op`, if they are known and do not make the model much larger.
/// Large ones are recipes, which run when a writer asks for their bytes.
Replacement fold(Computation op);

/// The tensor that `value` always is, whatever its size, looking through at most `maxOps` ops that
/// were left unfolded. It is null if there is none.
Tensor constantValue(mlir::Value value, int64_t maxOps = 256);

} // namespace lathe
