#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Transforms the last axes, one for each of `lengths`, and reads no more of each than that. For
/// Rfft and Irfft those are the lengths of the real side.
Val fourier(FftKind kind, Val x, IntsRef lengths);

/// Along the last axis, which is cut or padded to fit. `length` is that of the whole signal.
Val fittedTransform(Val x, int64_t length, bool inverse, bool oneSided);

} // namespace lathe
