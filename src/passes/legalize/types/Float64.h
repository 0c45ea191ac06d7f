// What becomes of float64 on a target that cannot compute in it.
#pragma once

#include "ir/rewrite/Unsupported.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe {

enum class Float64Support : uint8_t {
  None,
  /// It casts and moves float64, and computes in int64.
  Stores,
  Computes
};

/// Computes in int64 what has the same result there: arithmetic on integers whose last digits
/// count, as ratios or else on their bits, and comparisons of float64 inputs.
void replaceFloat64ByIntegers(mlir::ModuleOp program);

/// The ops that float32 would get wrong by more than its own rounding: those that compute on a
/// float64 input, and those that bring the last digits of wide integers to the front.
Unsupported findLossyFloat64(mlir::ModuleOp program, Float64Support support);

} // namespace lathe
