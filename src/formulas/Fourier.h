#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Transforms the last axes, one for each of `lengths`, and reads no more of each than that. For
/// Rfft and Irfft those are the lengths of the real side.
Val fourier(FftKind kind, Val x, IntsRef lengths);

} // namespace lathe
