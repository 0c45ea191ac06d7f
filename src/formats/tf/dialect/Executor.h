// The tf_executor dialect, and the others that surround tf ops in TensorFlow's text.
#pragma once

#include "formats/tf/dialect/Dialect.h"

#include "tf/ExecutorDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tf/ExecutorTypes.h.inc"
#define GET_OP_CLASSES
#include "tf/ExecutorOps.h.inc"

namespace lathe::tf {

/// Its ops and attributes mark signatures and variables, and are all in generic form.
struct SavedModelDialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SavedModelDialect)
  static constexpr llvm::StringLiteral getDialectNamespace() { return "tf_saved_model"; }
  explicit SavedModelDialect(mlir::MLIRContext *context)
      : Dialect(getDialectNamespace(), context, mlir::TypeID::get<SavedModelDialect>()) {
    allowUnknownOperations();
  }
};

/// Replaces each graph below `root` with the ops that it runs, in order.
void flattenIslands(mlir::Operation *root);
void registerFlattenIslands();

} // namespace lathe::tf
