#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// For each output, whether the result of an op that `isStart` may reach it, through variables too.
SmallVector<bool> findReachedOutputs(Function function,
                                     function_ref<bool(mlir::Operation *)> isStart);

} // namespace lathe
