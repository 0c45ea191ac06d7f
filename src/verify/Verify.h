#pragma once

#include "format/Options.h"
#include "format/Source.h"
#include "mlir/Pass/PassInstrumentation.h"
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
  /// Runs the passes that led to it again, under a watcher. Null if there were none.
  std::function<void(mlir::ModuleOp, std::unique_ptr<mlir::PassInstrumentation>)> optimize;
};

/// The signatures of `original` in the file that was written for it.
Program readBack(Source &source, mlir::ModuleOp original);

/// Runs `original`, which is not optimized, against the written file. Returns a line on each
/// output. If they differ, it refuses, and names the pass and the first tensor that it changed.
std::string verify(mlir::ModuleOp original, const Written &written, const VerifyOptions &options);

} // namespace lathe
