// The TFLite file format's tables, and its element types beside ours.
#pragma once

#include "tensor/DType.h"
#include "tflite/Schema_generated.h"

#include <algorithm>

namespace lathe::tflite {

inline constexpr std::pair<DType, schema::TensorType> kTensorTypes[] = {
    {DType::Bool, schema::TensorType::BOOL},       {DType::I8, schema::TensorType::INT8},
    {DType::I16, schema::TensorType::INT16},       {DType::I32, schema::TensorType::INT32},
    {DType::I64, schema::TensorType::INT64},       {DType::U8, schema::TensorType::UINT8},
    {DType::U16, schema::TensorType::UINT16},      {DType::U32, schema::TensorType::UINT32},
    {DType::U64, schema::TensorType::UINT64},      {DType::F16, schema::TensorType::FLOAT16},
    {DType::BF16, schema::TensorType::BFLOAT16},   {DType::F32, schema::TensorType::FLOAT32},
    {DType::F64, schema::TensorType::FLOAT64},     {DType::C64, schema::TensorType::COMPLEX64},
    {DType::C128, schema::TensorType::COMPLEX128},
};

constexpr schema::TensorType tensorTypeFor(DType type) {
  return std::ranges::find(kTensorTypes, type, [](auto row) { return row.first; })->second;
}

/// Nothing for strings, handles, and numbers narrower than a byte.
constexpr std::optional<DType> dtypeFor(schema::TensorType type) {
  for (auto [ours, theirs] : kTensorTypes)
    if (theirs == type)
      return ours;
  return std::nullopt;
}

/// Integers of `bits` bits, the first in the low end of a byte, that `dtype` holds when unpacked.
struct Packing {
  int64_t bits;
  DType dtype;
};

constexpr std::optional<Packing> packingOf(schema::TensorType type) {
  switch (type) {
  case schema::TensorType::INT2:
    return Packing{2, DType::I8};
  case schema::TensorType::INT4:
    return Packing{4, DType::I8};
  case schema::TensorType::UINT4:
    return Packing{4, DType::U8};
  default:
    return std::nullopt;
  }
}

} // namespace lathe::tflite
