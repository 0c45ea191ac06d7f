// What JAX adds to the main function of a module that it exports.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe::hlo {

/// Refuses a module that has none.
Function exportedMain(mlir::ModuleOp module);

/// A module for several platforms takes the index of one first. This makes it a constant: the
/// CPU's, whose branches use no vendor's kernels, or else the first.
void choosePlatform(mlir::ModuleOp module, ArrayRef<StringRef> platforms);

} // namespace lathe::hlo
