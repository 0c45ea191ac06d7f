// Values for the inputs of a function.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// The arrays of a .npz file that have the ports' names, in the ports' order.
Tensors readInputs(StringRef path, ArrayRef<Port> ports);

/// The same values on each run. An unknown first size is `batch`, and any other is `extent`.
Tensors seededInputs(ArrayRef<Port> ports, int64_t batch, int64_t extent);

} // namespace lathe
