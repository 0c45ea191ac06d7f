// HLO's shapes and literals.
#pragma once

#include "formats/hlo/Decode.h"
#include "formats/hlo/proto/Hlo.pb.h"
#include "mlir/IR/Types.h"
#include "tensor/Tensor.h"

namespace lathe::hlo {

constexpr int kTupleType = 13;

/// Refuses a tuple, a token and a type that has no DType.
DType elementTypeOf(const proto::Shape &shape);
mlir::Type readShape(const proto::Shape &shape, mlir::MLIRContext *context);
/// With a row-major layout.
proto::Shape writeShape(mlir::Type type);

/// The axes from the outermost in. Nothing if the layout does not fit the shape.
std::optional<Ints> memoryOrder(const proto::Shape &shape, bool mayBeTiled = false);

/// The elements of a literal that is no tuple, and was parsed from `source`. It gives them up.
Tensor takeElements(proto::Literal &literal, const Encoded &source);

/// The number of the field that holds this type's elements as their bytes. Wide integers have none.
std::optional<int> bytesField(DType dtype);
/// In row-major order.
void putElements(const Tensor &tensor, proto::Literal &literal);
void writeIntegers(const Tensor &tensor, proto::Literal &literal);

} // namespace lathe::hlo
