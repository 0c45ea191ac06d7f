#pragma once

#include "ir/rewrite/Unsupported.h"
#include "lathe/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe {

/// Adds a note on --output, if some outputs of `program` need none of the `unsupported` ops. Its
/// last `stateCount` results are state.
void offerOtherOutputs(Unsupported &unsupported, mlir::ModuleOp program,
                       const ConvertOptions &options, size_t stateCount = 0);

} // namespace lathe
