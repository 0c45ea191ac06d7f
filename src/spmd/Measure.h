#pragma once

#include "spmd/Spmd.h"

namespace lathe::spmd {

/// Fills in the transfers, the work and the memory of one device's function. A loop counts once.
void measure(Function function, Plan &plan);

} // namespace lathe::spmd
