#pragma once

#include "format/Outline.h"
#include "formats/tf/read/NodeGraph.h"

namespace lathe::tf {

/// The nodes of `top` that `ends` need, or all if there are none, and the functions that they name.
Outline outlineOf(const NodeGraph &top, const Library &library, std::vector<int> ends = {});

} // namespace lathe::tf
