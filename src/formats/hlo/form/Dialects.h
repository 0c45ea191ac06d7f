// Open dialects: they define no op, and take any. Their hooks parse the pretty syntax.
#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace lathe::hlo {

void addDialects(mlir::DialectRegistry &registry);
void loadDialects(mlir::MLIRContext *context);

} // namespace lathe::hlo
