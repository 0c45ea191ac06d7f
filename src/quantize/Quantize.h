// Quantization to LiteRT's specification, as explicit quantize and dequantize ops.
#pragma once

#include "ir/Program.h"
#include "quantize/Options.h"

namespace lathe::quant {

struct LayerCost {
  std::string name, kind;
  /// The worst output's error when this layer alone is quantized.
  double error = 0;
  /// Of its constants, as they are stored.
  int64_t bytes = 0;
  bool staysFloat = false;
};

struct Outcome {
  Program program;
  /// Each output's name and relative error. Empty without samples.
  std::vector<std::pair<std::string, double>> errors;
  /// The worst first. Empty unless they were measured.
  std::vector<LayerCost> layers;
  std::vector<std::string> warnings;
};

/// Throws a UsageError for options that do not go together.
void check(const Options &options);

/// Drops the float arithmetic with which fake quantization rounds just before a quantize op. Only
/// negative halves round differently without it.
void simplifyFakeQuantization(mlir::ModuleOp program);

/// `program` must hold the ops that will be written, since each of them needs its own range. It is
/// left changed, but still in float.
Outcome quantizeProgram(mlir::ModuleOp program, const Options &options);

/// A self-contained HTML page with charts of error and bytes by layer.
std::string reportPage(const Outcome &outcome, StringRef title);

} // namespace lathe::quant
