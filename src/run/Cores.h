// Tasks that may throw, on all cores.
#pragma once

#include "support/LLVM.h"

namespace lathe {

size_t coreCount();

/// Calls `run` for 0 to `count`, on a core each. It throws what the first call that failed threw.
void onAllCores(size_t count, function_ref<void(size_t)> run);

/// Whether this thread runs one of such tasks, so that what it starts stays on its core.
bool isOneOfMany();

} // namespace lathe
