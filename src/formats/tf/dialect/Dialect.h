// The tf dialect, with the types and attributes of the tf_type and dtensor dialects.
#pragma once

#include "ir/dialect/Dialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/ExtensibleDialect.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "tf/DTensorDialect.h.inc"
#include "tf/TfDialect.h.inc"
#include "tf/TypeDialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tf/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tf/Attributes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tf/DTensorAttributes.h.inc"
#define GET_OP_CLASSES
#include "tf/Ops.h.inc"

namespace lathe::tf {

/// On a VarHandleOp or VariableV2 whose value is known: that value, as `toAttribute` gives it.
constexpr StringRef kInitialValue = "lathe.initial";

/// The element type that TensorFlow calls `name`, as in "float32" or "qint8", or null.
mlir::Type elementTypeNamed(StringRef name, mlir::MLIRContext *context);
/// A tensor type's element type, or any other type itself, without being a reference.
mlir::Type plainElementType(mlir::Type type);
/// Whether two element types are equal, but for references and subtypes.
bool isSameElement(mlir::Type a, mlir::Type b);
/// Whether one tensor could have both types.
bool areCompatible(mlir::Type a, mlir::Type b);
/// The function that a symbol or a #tf_type.func names, or null for any other attribute.
mlir::FlatSymbolRefAttr calleeOf(mlir::Attribute attribute);

} // namespace lathe::tf
