// How ncnn's int8 layers round: symmetrically, to the levels from -127 to 127.
#pragma once

#include "ir/build/Val.h"

namespace lathe::ncnn {

/// The reciprocals of two steps are multiplied, which must not overflow.
constexpr double kLeastStep = 1e-12;

Val toLevels(Val x, Val step);
Val fromLevels(Val levels, Val step);
inline Val roundToSteps(Val x, Val step) { return fromLevels(toLevels(x, step), step); }

/// For each row of `x`, the step at which its largest element has the last level.
Val rowSteps(Val x);
/// Whether `step` is `rowSteps(x)`.
bool isRowSteps(Val step, Val x);

} // namespace lathe::ncnn
