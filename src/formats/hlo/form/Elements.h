// Constants to and from the bytes that MLIR's encodings keep them in.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "tensor/Tensor.h"

namespace lathe::hlo {

/// A constant's value from all its elements, from one that they all equal, or from packed bits.
/// If `file` is given, `bytes` lie in it and are not copied.
mlir::Attribute elementsAttribute(mlir::Type type, StringRef bytes, const FileRef &file);

/// A constant's value of this shape, whose elements all equal the scalar `one`.
mlir::Attribute splatAttribute(const Tensor &one, IntsRef shape, mlir::MLIRContext *context);

/// The one element of a tensor that is a broadcast scalar, or else null.
Tensor splatOf(const Tensor &tensor);

} // namespace lathe::hlo
