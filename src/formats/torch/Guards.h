// A trace holds only for sizes on which the module takes the same path, and the file says which.
#pragma once

#include "formats/torch/Export.h"
#include "ir/dialect/Program.h"

namespace lathe::torch {

/// Refuses static inputs of other sizes. For unknown ones it records what is assumed, and gives
/// whether a call breaks that, or null where no usual size would.
Val checkSizes(const Export &program, Function function);

} // namespace lathe::torch
