#pragma once

#include "ir/Program.h"

namespace lathe {

/// Appends inputs. Each `addInput` takes as long as this, since it makes the function's type anew.
Vals addInputs(Function function, ArrayRef<Port> inputs);

} // namespace lathe
