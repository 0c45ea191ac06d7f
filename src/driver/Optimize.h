#pragma once

#include "format/Target.h"
#include "mlir/Pass/PassInstrumentation.h"

namespace lathe {

/// Makes our passes and MLIR's general ones known by name.
void registerAllPasses();

/// Runs the passes that the target and `options` ask for.
void optimize(mlir::ModuleOp program, const Target &target, const ConvertOptions &options,
              std::unique_ptr<mlir::PassInstrumentation> watcher = nullptr);

/// The same, for verification to run again.
inline auto optimizerOf(const Target &target, const ConvertOptions &options) {
  return [&](mlir::ModuleOp program, std::unique_ptr<mlir::PassInstrumentation> watcher) {
    optimize(program, target, options, std::move(watcher));
  };
}

} // namespace lathe
