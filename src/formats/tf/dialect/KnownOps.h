// The ops that have a signature are registered as they are needed, since registering all takes a
// tenth of the time of a small conversion.
#pragma once

#include "formats/tf/dialect/Dialect.h"

namespace lathe::tf {

/// The name of an op such as "Add", to make one with. The dialect must be loaded.
mlir::OperationName opNamed(StringRef kind, mlir::MLIRContext *context);

/// Registers them all, for MLIR's parser. It is an extension of the dialect.
void addKnownOps(mlir::MLIRContext *context, TfDialect *dialect);

} // namespace lathe::tf
