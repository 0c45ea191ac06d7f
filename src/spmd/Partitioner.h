#pragma once

#include "spmd/Propagate.h"
#include "spmd/Spmd.h"

namespace lathe::spmd {

/// Adds to `into` the function that one device runs for `whole`, and describes it. Each of the last
/// `state` outputs gets the layout of its input, which come before the last `weights` inputs.
Plan partitionFunction(Function whole, const Mesh &mesh, const Pins &pins, size_t state,
                       size_t weights, mlir::ModuleOp into);

} // namespace lathe::spmd
