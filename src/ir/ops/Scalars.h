// The formulas in Functions.def that C++ lacks, or leaves undefined at the edges.
#pragma once

#include "tensor/DType.h"

#include <cmath>
#include <numbers>

namespace lathe::scalar {

/// Integer arithmetic is done unsigned, where it wraps.
template <typename T> using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T> T add(T x, T y) { return T(Wrapping<T>(x) + Wrapping<T>(y)); }
template <typename T> T sub(T x, T y) { return T(Wrapping<T>(x) - Wrapping<T>(y)); }
template <typename T> T mul(T x, T y) { return T(Wrapping<T>(x) * Wrapping<T>(y)); }
template <typename T> T neg(T x) { return T(-Wrapping<T>(x)); }
template <typename T> T min(T x, T y) { return x < y || x != x ? x : y; }
template <typename T> T max(T x, T y) { return x > y || x != x ? x : y; }

template <typename T> auto abs(T x) {
  if constexpr (std::is_integral_v<T>)
    return x < 0 ? neg(x) : x;
  else
    return std::abs(x);
}

template <typename T> T sign(T x) {
  if constexpr (kIsComplex<T>)
    return x == T(0) ? x : x / std::abs(x);
  else
    return x > 0 ? T(1) : x < 0 ? T(-1) : x;
}

template <typename T> T div(T x, T y) {
  if constexpr (std::is_integral_v<T>)
    return y == 0 ? T(-1) : std::is_signed_v<T> && y == T(-1) ? neg(x) : x / y;
  else
    return x / y;
}

template <typename T> T rem(T x, T y) {
  if constexpr (std::is_integral_v<T>)
    return sub(x, mul(div(x, y), y));
  else
    return std::fmod(x, y);
}

template <typename T> T floorMod(T x, T y) {
  T rest = rem(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? add(rest, y) : rest;
}

template <typename T> T floorDiv(T x, T y) {
  if constexpr (std::is_integral_v<T>)
    return div(x, y) - (y != 0 && floorMod(x, y) != rem(x, y));
  else
    return std::floor(x / y);
}

template <typename T> T pow(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y < 0 && abs(x) != 1)
      return 0;
    T result = 1;
    for (auto rest = static_cast<uint64_t>(y); rest != 0; rest >>= 1, x = mul(x, x))
      result = rest & 1 ? mul(result, x) : result;
    return result;
  } else {
    return y == T(0) ? T(1) : std::pow(x, y);
  }
}

template <typename T> T expm1(T x) {
  if constexpr (kIsComplex<T>)
    return std::abs(x) < 1e-5 ? x + x * x / 2.0 : std::exp(x) - 1.0;
  else
    return std::expm1(x);
}

template <typename T> T log1p(T x) {
  if constexpr (kIsComplex<T>)
    return std::abs(x) < 1e-5 ? x - x * x / 2.0 : std::log(x + 1.0);
  else
    return std::log1p(x);
}

inline uint64_t lowBits(uint64_t x, int bits) { return x & (~uint64_t{0} >> (64 - bits)); }

template <typename T> T shiftLeft(T x, T y, int bits) {
  return static_cast<uint64_t>(y) >= static_cast<uint64_t>(bits) ? 0 : T(Wrapping<T>(x) << y);
}

template <typename T> T shiftRight(T x, T y, int bits) {
  return static_cast<uint64_t>(y) >= static_cast<uint64_t>(bits) ? (x < 0 ? -1 : 0) : x >> y;
}

/// std::lgamma writes a global, which threads must not share.
inline double lgamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}

inline double digamma(double x) {
  if (x <= 0 && x == std::floor(x))
    return NAN;
  if (x < 0)
    return digamma(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * (x - std::round(x)));
  double sum = 0;
  for (; x < 16; ++x)
    sum -= 1 / x;
  double r = 1 / (x * x);
  return sum + std::log(x) - 0.5 / x -
         r * (1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r / 132))));
}

/// Winitzki's estimate, polished by Newton's method.
inline double erfInv(double x) {
  double size = std::abs(x);
  if (!(size < 1))
    return size == 1 ? x * INFINITY : NAN;
  double w = std::log1p(-size * size), c = 2 / (std::numbers::pi * 0.147) + w / 2;
  double y = std::sqrt(std::max(std::sqrt(c * c - w / 0.147) - c, 0.0));
  for (int step = 0; step < 5; ++step) {
    double excess = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
    y -= excess * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi);
  }
  return std::copysign(y, x);
}

} // namespace lathe::scalar
