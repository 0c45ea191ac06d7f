#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe {

/// Orders the inputs and outputs of each signature as TensorFlow's converter does: those that
/// `selection` names in the order given, and then the others by the fingerprints of their names.
void orderPortsAsTensorFlow(mlir::ModuleOp program, const Selection &selection);

} // namespace lathe
