#pragma once

#include "format/Target.h"

namespace lathe {

/// The steps of a conversion that --stream adds. Calibration takes whole sequences, so a model is
/// quantized before it is streamed.
class Streaming {
public:
  /// Throws a UsageError for options that do not fit each other.
  Streaming(const ConvertOptions &options, const Target &target);

  /// Optimizes the whole model, in place of the target's passes.
  void prepare(mlir::ModuleOp program);
  /// Derives the steps. `examples` become theirs. `original` is null unless --verify is given.
  void apply(mlir::ModuleOp program, mlir::ModuleOp original, std::vector<Tensors> &examples);
  void describe(Report &report) const;

private:
  void fixSizes(mlir::ModuleOp program) const;

  const ConvertOptions &options;
  stream::Style style;
  /// The model as it was before it was quantized, if that is needed.
  Program floats;
  stream::Outcome outcome;
  std::vector<Comparison> comparisons;
};

} // namespace lathe
