#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace lathe::hlo {

/// Brings a module in any spelling, old or new, into the form of Form.h, and makes the checks that
/// the form promises. It refuses a module that fails them.
void normalize(mlir::ModuleOp module);

} // namespace lathe::hlo
