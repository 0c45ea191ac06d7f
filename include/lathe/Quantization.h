// How a model is quantized.
#pragma once

#include "lathe/Array.h"
#include "lathe/SampleFiles.h"

#include <functional>
#include <optional>

namespace lathe::quant {

enum class Mode : uint8_t { Float16, Dynamic, Weights8, Weights4, Int8, Int16 };

/// The type of the inputs and outputs that are float32 in the source.
enum class Io : uint8_t { Float, Int8, Uint8, Int16 };

/// The layers whose int8 weights have one scale, and not one for each output channel.
enum class PerTensor : uint8_t { None, Dense, All };

/// What one file of samples would hold: an array for each input, of one sample or several.
struct Sample {
  /// Empty for any signature whose inputs the arrays are.
  std::string signature;
  /// By the inputs' names, or in their order if no array has a name.
  std::vector<Array> arrays;
};

struct Options {
  bool hasSamples() const { return !calibration.empty() || nextSample; }
  Io inputType() const { return inputIo.value_or(io); }
  Io outputType() const { return outputIo.value_or(io); }
  /// Whether an op that stays in float is an error.
  bool forbidsFloat() const { return isAllInteger || io != Io::Float; }

  /// Absent for a model that stays as it is.
  std::optional<Mode> mode;
  /// Whether Int8 takes the place of Dynamic for a model that has ranges from training.
  bool followsTraining = false;
  SampleFiles calibration;
  /// In place of `calibration`. It is called on the converting thread until it gives nothing, and
  /// each sample is copied before the next call. It may throw a Refusal.
  std::function<std::optional<Sample>()> nextSample;
  /// For inputs and outputs alike. An integer type implies `isAllInteger`.
  Io io = Io::Float;
  /// For one side, in place of `io`.
  std::optional<Io> inputIo, outputIo;
  bool isAllInteger = false;
  PerTensor perTensor = PerTensor::None;
  /// The greatest relative error that an output may have. Infinity accepts any.
  std::optional<double> maxError;
  /// In place of a finite `maxError`: about how many bytes may go to wider weights for the layers
  /// that lose most.
  std::optional<int64_t> extraBytes;
  /// Without samples, the range of each tensor that has none from training.
  std::optional<std::pair<float, float>> defaultRange;
  /// The scale and zero point of each input, in place of those from its range. They are in the
  /// inputs' integer type, or else the outputs'. With them, a float model takes integers too.
  std::vector<std::pair<float, int64_t>> inputGrids;
  /// Whether to measure what each layer costs. `convert` sets it for a page, if there are samples.
  bool measuresLayers = false;
};

} // namespace lathe::quant
