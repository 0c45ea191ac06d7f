// What makes a model quick in stock LiteRT.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace lathe::tflite {

/// Adds the passes that follow the optimizer for this target. Unless the model `staysFloat`, they
/// leave out what would widen the range of a tensor or round it more often.
void buildTuner(mlir::OpPassManager &passes, bool staysFloat);

/// Makes each of those passes known to `lathe opt`.
void registerPasses();

/// How LiteRT will run a model.
struct Execution {
  /// Absent if a size is unknown.
  std::optional<int64_t> activationBytes;
  /// The runs of operators that XNNPACK takes.
  int64_t partitions = 0;
  /// The kind and the name of each operator that it leaves to slower kernels.
  std::vector<std::pair<std::string, std::string>> outside;
};

/// For a program that is legal for the target, its loops and branches included.
Execution predictExecution(mlir::ModuleOp program);

} // namespace lathe::tflite
