// Float64 values that are ratios of int64 tensors, as TensorFlow makes of any division of integers.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// Follows ratios through a program's ops, which it must be given in program order.
class Ratios {
public:
  /// Emits the results of `op` from integers, if they are then the ones that float64 gives, and
  /// float32 might give others. It may emit ops that nothing uses, which must stay until it is
  /// gone.
  Replacement replace(mlir::Operation *op, bool needsAllDigits);

  /// How near to a ratio the float64 is that the source computes.
  enum class Fit : uint8_t {
    Equal,
    /// The nearest there is, so that it compares with any other as the ratios do.
    Nearest,
    /// On the same side of each integer, half, quarter and so on.
    SameSide,
    Loose
  };

  struct Ratio {
    /// `bottom` is above zero.
    Val top, bottom;
    double topBound = 0, bottomBound = 1;
    Fit fit = Fit::Equal;
    /// Where the two say nothing, as after a division by zero. Null for nowhere.
    Val isUndefined;
  };

private:
  llvm::DenseMap<mlir::Value, Ratio> known;
};

/// Whether `op` adds or subtracts a constant that takes up most digits of a float32.
bool hasLargeOffset(mlir::Operation *op);

/// Whether `op` subtracts values that may be so alike that only their last digits differ, given
/// that its operands are constants or have such digits.
bool mayCancel(mlir::Operation *op);

} // namespace lathe
