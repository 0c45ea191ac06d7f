#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// Computes each list of sizes once, from the first tensors that have its symbols as sizes.
/// Exporters take sizes from whatever tensor is at hand, and again for each layer.
void shareSizes(Function function);

} // namespace lathe
