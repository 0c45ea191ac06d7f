// Where to cut a model whose inputs are strings.
#pragma once

#include "format/read/InnerTensors.h"

namespace lathe::tf {

/// `selection`, with inputs at the fewest tensors that carry all that the outputs need of the
/// strings, and without the outputs that are strings. It passes no arithmetic on floats, so the
/// weights stay. There is none if such a tensor has no name or no rank, or no output is a number,
/// or there is nothing to leave out.
std::optional<Selection> cutBehindText(const Boundary &boundary, InnerTensors &tensors,
                                       const Selection &selection,
                                       ArrayRef<std::string> otherNames);

} // namespace lathe::tf
