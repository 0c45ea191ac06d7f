// The enumerators and names of the rows of Functions.def.
#pragma once

#include "tensor/DType.h"

namespace lathe {

enum class Unary : uint8_t {
#define LATHE_UNARY(Name, ...) Name,
#include "ir/ops/Functions.def"
};

enum class Binary : uint8_t {
#define LATHE_BINARY(Name, ...) Name,
#include "ir/ops/Functions.def"
};

StringRef nameOf(Unary function);
StringRef nameOf(Binary function);
std::optional<Unary> unaryNamed(StringRef name);
std::optional<Binary> binaryNamed(StringRef name);

/// Whether it rounds to a whole number.
bool isRounding(Unary function);
bool isComparison(Binary function);
bool isCommutative(Binary function);

/// Sets of element types.
enum TypeClass : unsigned {
  kBool = 1,
  kInteger = 2,
  kFloat = 4,
  kComplex = 8,
  kOrdered = kBool | kInteger | kFloat,
  kNumber = kInteger | kFloat | kComplex,
  kAny = kBool | kNumber,
};

constexpr unsigned classOf(DType dtype) {
  return isComplex(dtype)   ? kComplex
         : isFloat(dtype)   ? kFloat
         : isInteger(dtype) ? kInteger
                            : kBool;
}

} // namespace lathe
