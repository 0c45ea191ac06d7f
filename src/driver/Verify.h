#pragma once

#include "driver/Options.h"
#include "ir/Format.h"

namespace lathe {

/// A file that was just written.
struct Written {
  Source &source;
  /// The initial values of its last inputs, whose next values are its last outputs.
  ArrayRef<NamedTensor> state;
  std::string format;
};

/// Runs `original`, which is not optimized, against the written file. Returns a line on each
/// output. If they differ, it refuses, and names the pass and the first tensor that it changed.
std::string verify(mlir::ModuleOp original, const Written &written, const ConvertOptions &options);

} // namespace lathe
