#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Takes reshapes into the reductions before them, and out from between a layer and its activation.
Replacement absorbReshapes(mlir::Operation *op);

} // namespace lathe
