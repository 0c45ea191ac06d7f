#include "tensor/DType.h"

#include "support/Refusal.h"
#include "llvm/ADT/StringSwitch.h"

namespace lathe {

StringRef nameOf(DType type) {
#define LATHE_ROW(Name, text, Type) text,
  static constexpr StringRef kNames[] = {LATHE_DTYPES(LATHE_ROW)};
#undef LATHE_ROW
  return kNames[static_cast<int>(type)];
}

std::optional<DType> dtypeNamed(StringRef name) {
#define LATHE_ROW(Name, text, Type) .Case(text, DType::Name)
  return llvm::StringSwitch<std::optional<DType>>(name) LATHE_DTYPES(LATHE_ROW).Default({});
#undef LATHE_ROW
}

int64_t byteWidth(DType type) {
  return visitType(type, []<typename T>() { return sizeof(T); });
}

DType partOf(DType type) {
  return type == DType::C64 ? DType::F32 : type == DType::C128 ? DType::F64 : type;
}

DType complexOf(DType type) { return partOf(type) == DType::F64 ? DType::C128 : DType::C64; }

DType integerType(int64_t bits, bool isSigned) {
  LATHE_REQUIRE(llvm::is_contained({8, 16, 32, 64}, bits), "no integer type has {0} bits", bits);
  int smallest = static_cast<int>(isSigned ? DType::I8 : DType::U8);
  return static_cast<DType>(smallest + std::countr_zero(static_cast<uint64_t>(bits / 8)));
}

/// The bits of magnitude that a type keeps exactly.
static int64_t precision(DType type) {
  switch (partOf(type)) {
  case DType::Bool:
    return 1;
  case DType::BF16:
    return 8;
  case DType::F16:
    return 11;
  case DType::F32:
    return 24;
  case DType::F64:
    return 53;
  default:
    return bitWidth(type) - isSigned(type);
  }
}

bool holdsAllOf(DType wide, DType narrow) {
  if (wide == narrow || narrow == DType::Bool)
    return true;
  if (isComplex(narrow) && !isComplex(wide))
    return false;
  if (!isInteger(narrow) && (!isFloat(partOf(wide)) || byteWidth(wide) < 4))
    return false;
  if (isSigned(narrow) && isUnsigned(wide))
    return false;
  return precision(wide) >= precision(narrow);
}

} // namespace lathe
