// From a parsed StableHLO module to the lathe dialect.
#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe::hlo {

/// The main function of `module` as a program. It may rewrite `module` on the way.
Program lowerToLathe(mlir::ModuleOp module, const Selection &selection);

/// Emits the main function of `module` over `operands`, with the current Emitter. They are all its
/// arguments but tokens, with tuples flattened, and so are the results.
Vals emitMain(mlir::ModuleOp module, ArrayRef<Val> operands);

/// The ops that have a lowering, sorted. A custom call is listed as "stablehlo.custom_call @name".
std::vector<std::string> supportedOps();

} // namespace lathe::hlo
