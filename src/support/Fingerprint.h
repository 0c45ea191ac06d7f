#pragma once

#include "support/LLVM.h"

namespace lathe {

/// TensorFlow's Fingerprint64, which is FarmHash's. Few distributions package that library.
uint64_t fingerprintOf(StringRef text);

} // namespace lathe
