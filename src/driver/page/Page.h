// The HTML report. This gathers its data, and the scripts beside it draw that.
#pragma once

#include "driver/JsonValues.h"
#include "driver/Quantize.h"

namespace lathe::page {

/// The driver calls the methods in this order. What cannot be measured is left out with its reason,
/// and refuses no conversion.
class Page {
public:
  Page(const ConvertOptions &options, const Target &target) : options(options), target(target) {}

  /// `program` has the signatures that were read.
  void takeSource(Source &source, mlir::ModuleOp program);
  /// The program that errors are measured against, before it is optimized.
  void takeReference(mlir::ModuleOp program) { reference = program.clone(); }
  /// `state` is what the written model's caller must keep.
  void write(const Report &report, ArrayRef<NamedTensor> state, const Quantization &quantization,
             OutputFiles &files) const;

private:
  json::Object signatureJson(const Report &report, size_t position, ArrayRef<NamedTensor> state,
                             const Quantization &quantization, OutputFiles &files) const;

  const ConvertOptions &options;
  const Target &target;
  std::string sourceKind;
  /// By their signatures' keys.
  std::map<std::string, Outline> before;
  Program reference;
};

} // namespace lathe::page
