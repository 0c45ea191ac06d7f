#pragma once

#include "lathe/Options.h"
#include "lathe/Report.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "spmd/Spmd.h"

namespace lathe {

/// What was just written.
struct Written {
  /// The file, read back. It is the program itself for a real runtime, and for a mesh, as readers
  /// take no collectives.
  mlir::ModuleOp program;
  /// The initial values of its last inputs, whose next values are its last outputs.
  ArrayRef<NamedTensor> state;
  std::string format;
  const spmd::Plan *plan = nullptr;
  /// Inputs for each signature, which are used in place of seeded ones.
  ArrayRef<Tensors> examples;
  /// Runs the passes that led to it again, under a watcher. Null if there were none.
  std::function<void(mlir::ModuleOp, std::unique_ptr<mlir::PassInstrumentation>)> optimize;
  /// The file, if the options' runtime is to run it.
  std::string path;
  /// A real runtime that runs the file too.
  std::optional<FoundRuntime> runtime;
  /// Whether that rounds in its own way, so that its outputs need only have the right shapes.
  bool roundsApart = false;
};

/// Runs `original`, which is not optimized, against the written file. If they differ, it refuses,
/// and names the pass and the first tensor that it changed.
std::vector<Comparison> verify(mlir::ModuleOp original, const Written &written,
                               const VerifyOptions &options);

/// For a program of one signature that rounds in another way than `original`: the name and the
/// `noiseOf` of each output that is not random.
std::vector<std::pair<std::string, double>>
measureNoise(mlir::ModuleOp original, mlir::ModuleOp program, const VerifyOptions &options);

/// For each output, whether a random op may reach it.
SmallVector<bool> findRandomOutputs(Function function);

/// As in "  matches y  error 1.0e-07", with its end of line.
std::string comparisonLine(const Comparison &comparison, bool isClose = true);

} // namespace lathe
