#include "formats/onnx/Types.h"

#include "support/Refusal.h"

namespace lathe::onnx {

/// In the order of DType.
constexpr proto::DataType kDataTypes[] = {
    proto::BOOL,     proto::INT8,   proto::INT16,  proto::INT32,     proto::INT64,
    proto::UINT8,    proto::UINT16, proto::UINT32, proto::UINT64,    proto::FLOAT16,
    proto::BFLOAT16, proto::FLOAT,  proto::DOUBLE, proto::COMPLEX64, proto::COMPLEX128};

proto::DataType dataTypeOf(DType dtype) { return kDataTypes[static_cast<int>(dtype)]; }

std::optional<DType> dtypeFor(int64_t dataType) {
  const auto *found = llvm::find(kDataTypes, dataType);
  return found == std::end(kDataTypes) ? std::nullopt
                                       : std::optional(static_cast<DType>(found - kDataTypes));
}

std::string dataTypeName(int64_t dataType) {
  if (dataType < 0 || dataType > proto::DataType_MAX)
    return lathe::format("type {0}", dataType);
  return StringRef(proto::DataType_Name(static_cast<proto::DataType>(dataType))).lower();
}

} // namespace lathe::onnx
