// From the tf dialect to the lathe dialect.
#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {

/// A program with a function for each public function of `module`, whose arguments are ranked and
/// whose control flow is functional or in regions. Refuses, listing them all, the ops that cannot
/// be lowered and that an output needs. Of `selection` it heeds only `allowCustomOps`.
/// A string attribute may be an offset and a size in `file`.
Program lowerToLathe(mlir::ModuleOp module, const Selection &selection, FileRef file = nullptr);

/// These make --lower-tf and --tf-hoist-loop-invariants known to `lathe opt`.
void registerLowering();
void registerHoisting();

/// TensorFlow's name for each op that can be lowered, sorted.
std::vector<std::string> supportedOps();

} // namespace lathe::tf
