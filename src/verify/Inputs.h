// Values for the inputs of a function.
#pragma once

#include "ir/dialect/Program.h"
#include "lathe/Options.h"
#include "samples/Sources.h"

namespace lathe {

/// Whether there are arrays or a path.
bool isGiven(const Inputs &inputs);

/// One for each call that `given` holds inputs for, and at least one.
std::vector<samples::Source> findCalls(const Inputs &given, const samples::Signature &signature);
/// The arrays that have the ports' names, in the ports' order.
Tensors readInputs(const samples::Source &call, ArrayRef<Port> ports);
/// Those of the first call.
Tensors readInputs(const Inputs &given, Function function);
/// The same for ports that are taken not to be quantized.
Tensors readInputs(const Inputs &given, ArrayRef<Port> ports);

/// The same values on each run. An unknown first size is `batch`, and any other is `extent`.
Tensors seededInputs(ArrayRef<Port> ports, int64_t batch, int64_t extent, uint64_t seed = 0);

/// Calls `attempt` with such sizes until it does not refuse. Returns its last refusal otherwise.
std::optional<std::string> tryOpenSizes(function_ref<void(int64_t batch, int64_t extent)> attempt);

} // namespace lathe
