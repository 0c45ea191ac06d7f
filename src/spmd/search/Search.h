#pragma once

#include "spmd/Partitioner.h"

namespace lathe::spmd {

/// Decides the division of each op and the layout of each value together, for the least cost that
/// keeps to `pins`, and to `memory` if that can be. It returns the share by which other decisions
/// could at most be cheaper, which is 0 where these are proved the best.
double search(Function function, const Mesh &mesh, const Pins &pins, std::optional<int64_t> memory,
              Decisions &decisions);

} // namespace lathe::spmd
