// The lathe dialect, and how element types and tensors are spelled in MLIR.
#pragma once

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "tensor/Tensor.h"

#include <deque>

#include "ir/Dialect.h.inc"
#include "ir/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/Attributes.h.inc"

namespace lathe {

/// Signed integers are signless, and bool is i1.
mlir::Type toElementType(DType dtype, mlir::MLIRContext *context);
std::optional<DType> toDType(mlir::Type elementType);

bool isDataType(mlir::Type type);
bool isPerAxisType(mlir::Type type);

/// Dense elements for a small tensor. A large one is neither copied nor computed.
mlir::Attribute toAttribute(const Tensor &tensor, mlir::MLIRContext *context);
/// Dense elements, whatever the size.
mlir::DenseElementsAttr toDenseAttribute(const Tensor &tensor, mlir::MLIRContext *context);
/// The tensor in dense elements, a dense resource or weights. It is null for anything else.
Tensor toTensor(mlir::Attribute attribute);

} // namespace lathe
