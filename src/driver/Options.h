// The options, and their spellings on the command line.
#pragma once

#include "format/Options.h"

namespace lathe {

/// "1x224x224x3" or "1,224,224,3", with ?, -1 or None for an unknown size, and nothing for a
/// scalar.
Ints parseShape(StringRef text);
/// "NAME" or "NAME=SHAPE".
InputChoice parseInput(StringRef text);
/// "IN=OUT".
StateEdge parseStateEdge(StringRef text);

} // namespace lathe
