// Where the last bit of a value may tip a result, so that a kernel's estimate will not do.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Whether elementwise ops and moves may take `x` to an op for which `isGoal` holds. Nothing is
/// followed past a quantizer, which may be a step off in any case.
bool reaches(Val x, function_ref<bool(mlir::Operation *)> isGoal);

/// Whether they may take `x` to a rounding or a comparison.
bool reachesDecision(Val x);

} // namespace lathe
