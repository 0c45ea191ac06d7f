// Quantization, as explicit quantize and dequantize ops.
#pragma once

#include "quantize/Scheme.h"

namespace lathe::quant {

struct LayerCost {
  std::string name, kind;
  /// The worst output's error when this layer alone is quantized.
  double error = 0;
  /// Of its constants, as they are stored.
  int64_t bytes = 0;
  bool staysFloat = false;
  /// Its place among the layers, in program order.
  int64_t position = 0;
  /// Above 1 if it was measured together with its neighbours, so that `error` is theirs too.
  int64_t groupSize = 1;
};

struct Outcome {
  Program program;
  /// The name and relative error of each output of each signature. Empty without samples.
  std::vector<std::pair<std::string, double>> errors;
  /// The worst first. Empty unless they were measured.
  std::vector<LayerCost> layers;
  std::vector<std::string> warnings;
  /// How many samples there were, and on how many the errors were measured.
  int64_t samples = 0, trialSamples = 0;
  /// A sample for each signature, if there were any.
  std::vector<Tensors> examples;
};

/// Drops the float arithmetic with which fake quantization rounds just before a quantize op. Only
/// negative halves round differently without it.
void simplifyFakeQuantization(mlir::ModuleOp program);

/// `program` must hold the ops that will be written, since each of them needs its own range. It is
/// left changed, but still in float.
Outcome quantizeProgram(mlir::ModuleOp program, const Options &options, const Scheme &scheme);

/// Makes the inputs of a float program integers on the grids that `options` gives.
void receiveIntegers(mlir::ModuleOp program, const Options &options);

/// A relative error as a percentage, with more digits if it is small.
std::string errorText(double error);

} // namespace lathe::quant
