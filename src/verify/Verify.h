#pragma once

#include "driver/Options.h"
#include "format/Format.h"
#include "spmd/Spmd.h"

namespace lathe {

/// What was just written.
struct Written {
  /// The file, read back. For a mesh it is the program itself, as readers take no collectives.
  mlir::ModuleOp program;
  /// The initial values of its last inputs, whose next values are its last outputs.
  ArrayRef<NamedTensor> state;
  std::string format;
  const spmd::Plan *plan = nullptr;
  /// Inputs for each signature, which are used in place of seeded ones.
  ArrayRef<Tensors> examples;
  /// Whether the original is the program that was written, so that no pass can be at fault.
  bool isOnlyWritten = false;
};

/// The signatures of `original` in the file that was written for it.
Program readBack(Source &source, mlir::ModuleOp original);

/// Runs `original`, which is not optimized, against the written file. Returns a line on each
/// output. If they differ, it refuses, and names the pass and the first tensor that it changed.
std::string verify(mlir::ModuleOp original, const Written &written, const ConvertOptions &options);

} // namespace lathe
