#pragma once

#include "formats/tf/read/Importer.h"

namespace lathe::tf {

/// The interface of a graph that has no signature: with no chosen outputs, its ends. Refuses a
/// name that the graph lacks, and lists the ends if it is unclear which are meant.
Interface graphInterface(const NodeGraph &nodes, const Selection &selection);

} // namespace lathe::tf
