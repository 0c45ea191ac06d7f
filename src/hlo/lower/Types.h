// How StableHLO's types are held. A tuple is the list of its tensors, and a token an empty list.
// An element type that has no DType is held in a wider one, and rounded after each op: a quantized
// type as its real values, a float of under 16 bits as float32, and a narrow integer in a byte.
#pragma once

#include "ir/Val.h"

namespace lathe::hlo {

using TensorTypes = SmallVector<mlir::TensorType, 2>;

/// Refuses a type that is no tensor, tuple or token.
TensorTypes tensorsIn(mlir::TypeRange types);

/// Refuses an element type that cannot be held.
DType heldType(mlir::TensorType type);
/// Whether the element type has a DType.
bool isPlain(mlir::TensorType type);

/// `x` with each element rounded to one that `type` has.
Val roundTo(mlir::TensorType type, Val x);

/// The type in which a model's inputs, outputs and bit casts see a tensor: its own, or for a
/// quantized one its integers'. Refuses the others.
DType storedType(mlir::TensorType type);
Val fromStored(mlir::TensorType type, Val stored);
Val toStored(mlir::TensorType type, Val x);

/// A constant's value, as it is held.
Val constantOf(mlir::TensorType type, mlir::Attribute value);

/// "8x?x3 float32".
std::string declaredText(mlir::Type type);

} // namespace lathe::hlo
