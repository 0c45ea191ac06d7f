// The three kinds of TensorFlow model. Each `open` gives null for a file of another kind.
#pragma once

#include "format/Source.h"

namespace lathe::tf {

std::unique_ptr<Source> openSavedModel(StringRef path);
std::unique_ptr<Source> openGraphDef(const FileRef &file);
std::unique_ptr<Source> openText(const FileRef &file);

/// Runs `action`, and if it fails refuses with `what` and the first error that MLIR reported.
void refuseOnError(mlir::MLIRContext *context, const std::string &what,
                   function_ref<mlir::LogicalResult()> action);

} // namespace lathe::tf
