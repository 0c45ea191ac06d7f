// Attributes and types that a binary file holds as MLIR text. Faulty text is refused.
#pragma once

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Types.h"
#include "support/LLVM.h"

namespace lathe::hlo {

mlir::Attribute attributeFromText(StringRef text, mlir::MLIRContext *context);
mlir::Type typeFromText(StringRef text, mlir::MLIRContext *context);

} // namespace lathe::hlo
