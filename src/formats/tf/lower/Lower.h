// From the tf dialect to the lathe dialect.
#pragma once

#include "format/Selection.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {

/// A program with the chosen part of each public function of `module`, whose control flow is
/// functional or in regions. Refuses, listing them all, the ops that cannot be lowered and that an
/// output needs. A string attribute may be an offset and a size in `file`. `otherNames` are
/// suggested too for a chosen name that is unknown.
Program cutAndLower(mlir::ModuleOp module, const Selection &selection, FileRef file = nullptr,
                    ArrayRef<std::string> otherNames = {});

/// These make --lower-tf and --tf-hoist-loop-invariants known to `lathe opt`.
void registerLowering();
void registerHoisting();

/// TensorFlow's name for each op that can be lowered, sorted.
std::vector<std::string> supportedOps();
bool isSupported(StringRef kind);

} // namespace lathe::tf
