// What the quantizer is asked to do. This header needs no MLIR.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::quant {

enum class Mode : uint8_t { Float16, Dynamic, Weights8, Weights4, Int8, Int16 };

constexpr std::pair<StringRef, Mode> kModes[] = {
    {"float16", Mode::Float16},   {"dynamic", Mode::Dynamic}, {"weights8", Mode::Weights8},
    {"weights4", Mode::Weights4}, {"int8", Mode::Int8},       {"int16", Mode::Int16}};

constexpr bool hasIntegerActivations(Mode mode) { return mode >= Mode::Int8; }

/// The type of the inputs and outputs that are float32 in the source.
enum class Io : uint8_t { Float, Int8, Uint8 };

struct Options {
  /// Absent for a model that stays as it is.
  std::optional<Mode> mode;
  /// A .npz file, or a folder of .npy or .npz files.
  std::string calibration;
  Io io = Io::Float;
  /// The greatest relative error that an output may have.
  std::optional<double> maxError;
  /// Without samples, the range of each tensor that has none from training.
  std::optional<std::pair<float, float>> defaultRange;
  /// With `io`, the scale and zero point of each input, in place of those from its range.
  std::vector<std::pair<float, int64_t>> inputGrids;
  /// Whether to measure what each layer costs, which runs the model once for each.
  bool measuresLayers = false;
};

} // namespace lathe::quant
