#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// For a target that keeps no state. Each variable in use becomes an input of every function, after
/// the ordinary ones, and its next value an output after the ordinary ones. Returns the names of
/// these inputs with their initial values, in that order.
std::vector<NamedTensor> externalizeState(mlir::ModuleOp program);

} // namespace lathe
