// HLO's shapes and literals.
#pragma once

#include "formats/hlo/Decode.h"
#include "formats/hlo/proto/Hlo.pb.h"
#include "mlir/IR/Types.h"
#include "tensor/Tensor.h"

namespace lathe::hlo {

mlir::Type readShape(const proto::Shape &shape, mlir::MLIRContext *context);
/// With a row-major layout.
proto::Shape writeShape(mlir::Type type);

/// The elements of a literal that is no tuple, and was parsed from `source`. It gives them up.
Tensor takeElements(proto::Literal &literal, const Encoded &source);

/// The number of the field that holds this type's elements as their bytes. Wide integers have none.
std::optional<int> bytesField(DType dtype);
void writeIntegers(const Tensor &tensor, proto::Literal &literal);

} // namespace lathe::hlo
