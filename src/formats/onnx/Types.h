// ONNX's element types.
#pragma once

#include "formats/onnx/Onnx.pb.h"
#include "tensor/DType.h"

namespace lathe::onnx {

/// The newest version of the default domain whose ops are known.
constexpr int64_t kNewestOpset = 29;
/// An argument's attribute: for each axis, the model's name for its size, or an empty string.
constexpr StringRef kSizeNames = "onnx.size_names";

proto::DataType dataTypeOf(DType dtype);
/// Absent for strings, and for the types of under 16 bits but int8, uint8 and bool.
std::optional<DType> dtypeFor(int64_t dataType);
/// As in "float8e5m2".
std::string dataTypeName(int64_t dataType);

} // namespace lathe::onnx
