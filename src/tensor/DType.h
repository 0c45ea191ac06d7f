// Element types, and the C++ types that hold them.
#pragma once

#include "support/LLVM.h"

#include <bit>
#include <complex>

namespace lathe {

// Each row is the enumerator, NumPy's name and the C++ type.
#define LATHE_DTYPES(ROW)                                                                          \
  ROW(Bool, "bool", bool)                                                                          \
  ROW(I8, "int8", int8_t)                                                                          \
  ROW(I16, "int16", int16_t)                                                                       \
  ROW(I32, "int32", int32_t)                                                                       \
  ROW(I64, "int64", int64_t)                                                                       \
  ROW(U8, "uint8", uint8_t)                                                                        \
  ROW(U16, "uint16", uint16_t)                                                                     \
  ROW(U32, "uint32", uint32_t)                                                                     \
  ROW(U64, "uint64", uint64_t)                                                                     \
  ROW(F16, "float16", Float16)                                                                     \
  ROW(BF16, "bfloat16", BFloat16)                                                                  \
  ROW(F32, "float32", float)                                                                       \
  ROW(F64, "float64", double)                                                                      \
  ROW(C64, "complex64", std::complex<float>)                                                       \
  ROW(C128, "complex128", std::complex<double>)

using Float16 = _Float16;

/// The upper half of a float32. Compilers' own type needs a runtime that Debian 12 lacks.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) {
    auto word = std::bit_cast<uint32_t>(value);
    bits = value != value ? (word >> 16) | 0x40 : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

enum class DType : uint8_t {
#define LATHE_ROW(Name, text, Type) Name,
  LATHE_DTYPES(LATHE_ROW)
#undef LATHE_ROW
};

template <typename T> extern const DType dtypeOf;
#define LATHE_ROW(Name, text, Type) template <> inline constexpr DType dtypeOf<Type> = DType::Name;
LATHE_DTYPES(LATHE_ROW)
#undef LATHE_ROW

constexpr bool isSigned(DType t) { return t >= DType::I8 && t <= DType::I64; }
constexpr bool isUnsigned(DType t) { return t >= DType::U8 && t <= DType::U64; }
constexpr bool isInteger(DType t) { return isSigned(t) || isUnsigned(t); }
constexpr bool isFloat(DType t) { return t >= DType::F16 && t <= DType::F64; }
constexpr bool isComplex(DType t) { return t >= DType::C64; }

StringRef nameOf(DType type);
std::optional<DType> dtypeNamed(StringRef name);
int64_t byteWidth(DType type);
inline int64_t bitWidth(DType type) { return 8 * byteWidth(type); }

/// The type of a complex type's parts. Any other type is its own.
DType partOf(DType type);
/// The complex type whose parts hold `type`.
DType complexOf(DType type);
DType integerType(int64_t bits, bool isSigned);
/// Whether `wide` holds every value of `narrow` exactly.
bool holdsAllOf(DType wide, DType narrow);

/// Calls `visitor.template operator()<T>()` with the C++ type of `type`.
template <typename Visitor> decltype(auto) visitType(DType type, Visitor &&visitor) {
  switch (type) {
#define LATHE_ROW(Name, text, Type)                                                                \
  case DType::Name:                                                                                \
    return visitor.template operator()<Type>();
    LATHE_DTYPES(LATHE_ROW)
#undef LATHE_ROW
  }
  llvm_unreachable("unknown element type");
}

/// Like `visitType`, with the type that kernels compute in. Five types serve all fifteen: rounding
/// or wrapping the result back gives what the narrow type would have.
template <typename Visitor> decltype(auto) visitComputeType(DType type, Visitor &&visitor) {
  if (isComplex(type))
    return visitor.template operator()<std::complex<double>>();
  if (type == DType::F64)
    return visitor.template operator()<double>();
  if (isFloat(type))
    return visitor.template operator()<float>();
  if (isSigned(type))
    return visitor.template operator()<int64_t>();
  return visitor.template operator()<uint64_t>();
}

template <typename T> constexpr bool kIsComplex = isComplex(dtypeOf<T>);

} // namespace lathe
