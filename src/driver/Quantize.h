#pragma once

#include "format/Target.h"
#include "quantize/Quantize.h"

namespace lathe {

/// The steps of a conversion that --quantize adds. Without it, they do nothing.
class Quantization {
public:
  /// Throws a UsageError for options that do not fit each other.
  Quantization(const ConvertOptions &options, const Target &target);

  /// Replaces an optimized program. Returns whether it did.
  bool apply(Program &program);
  /// For --verify, after `apply`: the written file is compared with the quantized program, so this
  /// compares the program that was quantized with `original`.
  void verifyOptimizer(mlir::ModuleOp original) const;
  /// Checks the written model, and adds to the report and to the lines of the summary.
  void describe(OutputFiles &files, llvm::json::Object &report, std::vector<std::string> &lines);
  /// Whether --report names a page, which `describe` writes, and not a JSON file.
  bool writesPage() const { return wanted.measuresLayers; }

  /// A sample for each signature of the quantized program, if there were any.
  std::vector<Tensors> examples;

private:
  const ConvertOptions &options;
  const Target &target;
  quant::Options wanted;
  Program optimized;
  quant::Outcome outcome;
};

} // namespace lathe
