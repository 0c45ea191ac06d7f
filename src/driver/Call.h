// What all calls of the library do.
#pragma once

#include "ir/dialect/Program.h"
#include "lathe/Lathe.h"

namespace lathe {

/// Checks the options, and does `work` as a Job with their callbacks.
void asJob(const ModelOptions &options, function_ref<void()> work);

std::vector<TensorInfo> describe(ArrayRef<Port> ports);
/// The last `state` inputs and outputs are listed apart.
SignatureInfo describe(Function function, size_t state = 0);

} // namespace lathe
