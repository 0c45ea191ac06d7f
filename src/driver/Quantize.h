#pragma once

#include "driver/Targets.h"
#include "quantize/Quantize.h"

namespace lathe {

/// The steps of a conversion that --quantize adds. Without it, they do nothing.
class Quantization {
public:
  /// Throws a UsageError for options that do not fit each other or the target.
  Quantization(const ConvertOptions &options, const TargetKind &kind);

  /// Replaces an optimized program. Returns whether it did.
  bool apply(Program &program);
  /// Checks the written model, and adds to the report and to the lines of the summary.
  void describe(OutputFiles &files, llvm::json::Object &report, std::vector<std::string> &lines);
  /// Whether --report names a page, which `describe` writes, and not a JSON file.
  bool writesPage() const { return wanted.measuresLayers; }

private:
  const ConvertOptions &options;
  quant::Options wanted;
  quant::Outcome outcome;
};

} // namespace lathe
