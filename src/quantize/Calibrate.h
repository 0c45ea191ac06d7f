#pragma once

#include "quantize/Samples.h"
#include "quantize/Statistics.h"

namespace lathe::quant {

struct Calibration {
  /// `fallback` for a value that was never computed.
  const Statistics &of(mlir::Value value) const;

  llvm::DenseMap<mlir::Value, Statistics> seen;
  Statistics fallback;
  /// The grids that the user chose.
  llvm::DenseMap<mlir::Value, Grid> given;
};

enum class Detail : uint8_t {
  Values,
  /// Each value only as far out as the activation that reads it can tell.
  Saturated,
  /// Also the products of the channels that a dense layer reads.
  Products,
};

/// Runs `function` on each sample, and records each float32 value that is no constant.
Calibration calibrate(Function function, Samples &samples, Detail detail);

/// Shows how far `task` has got, if the standard error is a terminal. The last step clears it.
void showProgress(StringRef task, int64_t done, int64_t total);

} // namespace lathe::quant
