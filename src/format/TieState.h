#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe {

/// Makes each state edge a variable that starts as zeros. Its input goes, and so does its output
/// unless the selection names it, or it is the only one.
void tieState(mlir::ModuleOp program, const Selection &selection);

} // namespace lathe
