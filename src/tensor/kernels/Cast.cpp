// Tensor::cast: conversion between any two element types.
#include "tensor/kernels/Loops.h"

#include <limits>

namespace lathe {

template <typename To, typename From> static To convert(From x) {
  if constexpr (std::is_same_v<To, bool>) {
    return x != From(0);
  } else if constexpr (kIsComplex<From> && !kIsComplex<To>) {
    return convert<To>(x.real());
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return To(convert<typename To::value_type>(x));
  } else if constexpr (std::is_integral_v<To> && sizeof(To) <= 2 && std::is_same_v<From, float>) {
    using Limits = std::numeric_limits<To>;
    return static_cast<To>(x != x ? 0 : std::clamp<float>(x, Limits::min(), Limits::max()));
  } else if constexpr (std::is_integral_v<To> && isFloat(dtypeOf<From>)) {
    using Limits = std::numeric_limits<To>;
    auto value = static_cast<double>(x);
    if (value >= static_cast<double>(Limits::max()))
      return Limits::max();
    return value != value ? 0 : static_cast<To>(std::max<double>(value, Limits::min()));
  } else {
    return static_cast<To>(x);
  }
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == type)
    return *this;
  using Loop = void (*)(ArrayRef<Row>, int64_t);
  Loop loop = visitType(type, [&]<typename From>() {
    return visitType(dtype, []<typename To>() -> Loop {
      return [](ArrayRef<Row> rows, int64_t count) {
        auto loop = [from = rows[1].as<From>(), to = rows[0].as<To>(), count] {
          std::transform(from, from + count, to, [](From x) { return convert<To>(x); });
        };
        vectorizedIf<std::is_same_v<From, float> || std::is_same_v<To, float>>(loop);
      };
    });
  });
  Tensor result = empty(dtype, sizes);
  forEachRow({result, dense()}, loop);
  return result;
}

} // namespace lathe
