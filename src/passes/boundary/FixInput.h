#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// Replaces an input by a constant, as "NAME=1,2,3" says: all its elements in row-major order, or
/// one for all. The input goes, so that no caller can pass a value that would be ignored.
void fixInput(mlir::ModuleOp program, StringRef assignment);

/// Makes 1 of each input's first size that is unknown.
void fixBatch(Function function);
/// The same for all signatures, and refuses an input that has another unknown size.
void requireStaticInputs(mlir::ModuleOp program);

} // namespace lathe
