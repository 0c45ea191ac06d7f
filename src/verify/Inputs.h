// Values for the inputs of a function.
#pragma once

#include "ir/dialect/Program.h"
#include "lathe/Options.h"

namespace lathe {

/// Whether there are arrays or a path.
bool isGiven(const Inputs &inputs);

/// The arrays that have the ports' names, in the ports' order.
Tensors readInputs(const Inputs &given, ArrayRef<Port> ports);

/// The same values on each run. An unknown first size is `batch`, and any other is `extent`.
Tensors seededInputs(ArrayRef<Port> ports, int64_t batch, int64_t extent);

} // namespace lathe
