#pragma once

#include "ir/build/Val.h"

namespace lathe::quant {

/// The reals that a quantized tensor can hold: (level - zeroPoint) * scale.
struct Grid {
  /// The finest one that holds zero and both ends. For int16 it is symmetric.
  static Grid covering(DType dtype, double low, double high);
  /// That of a quantize or dequantize op, if it has one for the whole tensor.
  static std::optional<Grid> of(mlir::Operation *op);

  int64_t lowestLevel() const { return isSigned(dtype) ? -(1 << (bitWidth(dtype) - 1)) : 0; }
  int64_t highestLevel() const { return lowestLevel() + (1 << bitWidth(dtype)) - 1; }
  double real(int64_t level) const { return static_cast<double>(level - zeroPoint) * scale; }
  double low() const { return real(lowestLevel()); }
  double high() const { return real(highestLevel()); }
  /// Whether rounding to it does all that a clamp between these bounds does.
  bool liesWithin(double least, double most) const {
    return low() >= least - scale / 2 && high() <= most + scale / 2;
  }
  /// The one that holds the products of these reals and `factor`, if its step is a usable float.
  std::optional<Grid> times(double factor) const;
  /// The same reals in another type of the same width.
  Grid as(DType other) const;
  bool operator==(const Grid &) const = default;

  Val store(Val real) const;
  Val load(Val stored) const;
  Val round(Val real) const { return load(store(real)); }

  DType dtype;
  float scale;
  int64_t zeroPoint;
};

} // namespace lathe::quant
