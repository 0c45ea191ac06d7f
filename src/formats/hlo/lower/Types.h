// How StableHLO's types are held. A tuple is the list of its tensors, and a token an empty list.
// An element type that has no DType is held in a wider one, and rounded after each op: a float of
// under 16 bits as float32, and a narrow integer in a byte.
#pragma once

#include "ir/build/Val.h"

namespace lathe::hlo {

using TensorTypes = SmallVector<mlir::TensorType, 2>;

/// Refuses a type that is no tensor, tuple or token.
TensorTypes tensorsIn(mlir::TypeRange types);

/// Refuses an element type that cannot be held.
DType heldType(mlir::TensorType type);
/// Whether the element type has a DType.
bool isPlain(mlir::TensorType type);

/// The bits of its byte that a narrow integer does not use, or zero for another type.
int64_t spareBits(mlir::TensorType type);

/// `x` with each element rounded to one that `type` has.
Val roundTo(mlir::TensorType type, Val x);

/// The DType of a model's input or output, or of a bit cast. Refuses a type that is not plain.
DType storedType(mlir::TensorType type);

/// A constant's elements, as they are held.
Tensor heldElements(mlir::Attribute value);

} // namespace lathe::hlo
