#pragma once

#include "driver/Options.h"
#include "ir/dialect/Program.h"
#include "mlir/Pass/PassInstrumentation.h"

namespace lathe {

/// Makes our passes and MLIR's general ones known by name.
void registerAllPasses();

/// Runs the passes that `options` ask for.
void optimize(mlir::ModuleOp program, const ConvertOptions &options,
              std::unique_ptr<mlir::PassInstrumentation> watcher = nullptr);

} // namespace lathe
