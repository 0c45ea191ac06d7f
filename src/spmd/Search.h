#pragma once

#include "spmd/Partitioner.h"

namespace lathe::spmd {

/// Adds pins on the inputs of `function`, so that each device does its share of the work, within
/// `memory` bytes if that can be, and with little communication. `attempt` partitions for some
/// pins.
void searchLayouts(Function function, const Mesh &mesh, std::optional<int64_t> memory, Pins &pins,
                   function_ref<Plan(const Pins &)> attempt);

} // namespace lathe::spmd
