// What the commands are asked to do. This header needs no MLIR.
#pragma once

#include "format/Selection.h"
#include "quantize/Options.h"

namespace lathe {

struct ModelOptions {
  std::string model;
  Selection selection;
  /// Values that take the place of inputs, each as in "NAME=1,2,3".
  std::vector<std::string> constants;
  /// As in "x=2,y=4". Empty for a whole program, which ignores the model's own layouts.
  std::string mesh;
  /// Each as in "NAME=x,_", or "auto".
  std::vector<std::string> shards;
  /// The bytes that one device of the mesh may hold.
  std::optional<int64_t> memory;
  /// The folder for a partitioned model's weights. Empty to keep them in the program.
  std::string weights;
};

struct VerifyOptions {
  /// A .npz file. Empty for seeded inputs.
  std::string inputs;
  /// The error allowed, relative to each value plus the median value. For integers, whole steps.
  double tolerance = 2e-3;
};

struct ConvertOptions : ModelOptions {
  std::string output;
  /// Where ncnn's weights go. Empty for beside the output.
  std::string ncnnWeights;
  /// A target's name. Empty for the one that the output's suffix stands for.
  std::string to;
  /// Where the JSON report goes. Empty for nowhere.
  std::string report;
  bool optimize = true;
  /// A pass pipeline as text, to run after the optimizer.
  std::string passes;
  bool customRandom = false;
  /// Whether float32 may stand in for a type that the target lacks, where that may change results.
  bool allowNarrowing = false;
  /// Whether all signatures are converted, if none is chosen.
  bool allSignatures = false;
  /// Whether signatures, inputs and outputs have the order that TensorFlow's converter gives them.
  bool tensorFlowOrder = false;
  quant::Options quantization;
  std::optional<VerifyOptions> verify;
};

struct RunOptions : ModelOptions {
  std::string inputs, output;
};

} // namespace lathe
