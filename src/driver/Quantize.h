#pragma once

#include "format/Target.h"
#include "quantize/Quantize.h"

namespace lathe {

/// The steps of a conversion that --quantize adds. Without it, a target may still move a
/// quantized source to its own grids.
class Quantization {
public:
  /// Throws a UsageError for options that do not fit each other.
  Quantization(const ConvertOptions &options, const Target &target);

  /// Says how the images among the samples are scaled, which may depend on the model.
  void normalizeImages(ArrayRef<double> normalize) { wanted.calibration.normalize = normalize; }

  /// Replaces an optimized program. Returns whether it did.
  bool apply(Program &program);
  /// For --verify, after `apply`: the written file is compared with the quantized program, so this
  /// compares the program that was quantized with `original`.
  void verifyOptimizer(mlir::ModuleOp original) const;
  /// Checks the written model, and adds to the report.
  void describe(OutputFiles &files, Report &report);
  const quant::Outcome &found() const { return outcome; }

  /// A sample for each signature of the quantized program, if there were any.
  std::vector<Tensors> examples;
  /// For a page: the float program as it was quantized, whose channels may have been rescaled.
  Program conditioned;

private:
  bool quantize(Program &program);
  /// Refuses if the move to the target's grids has ruined an output.
  void verifyGrids(mlir::ModuleOp moved, const VerifyOptions &checks);

  const ConvertOptions &options;
  const Target &target;
  quant::Options wanted;
  Program optimized;
  quant::Outcome outcome;
};

} // namespace lathe
