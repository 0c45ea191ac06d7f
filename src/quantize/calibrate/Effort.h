#pragma once

#include "quantize/samples/Samples.h"

namespace lathe::quant {

/// How many runs a model can afford besides the one pass of calibration. It goes by counts of
/// operations and not by a clock, so that the result is the same on every machine.
class Effort {
public:
  Effort(mlir::ModuleOp program, Samples &samples);

  /// The samples of each signature that --max-error holds on.
  static constexpr int64_t kSamplesToHold = 32;
  /// Those that changes to the float program are based on.
  int64_t samplesToCondition() const;
  /// Those that an error is told by.
  int64_t samplesToTell() const;
  /// Those that a search compares its trials by.
  int64_t samplesToRank() const;
  bool isCheap(int64_t runs) const { return runs <= cheapRuns(); }
  /// How often a search may quantize the model and run it on so many samples.
  int64_t trials(int64_t runs, bool isThorough = false) const;

private:
  int64_t cheapRuns() const;

  int64_t samples;
  /// In floating-point operations, or what takes as long.
  double workToRun = 1, workToBuild = 0;
};

} // namespace lathe::quant
