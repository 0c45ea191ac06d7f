#pragma once

#include "lathe/Quantization.h"
#include "support/Refusal.h"

namespace lathe {

template <typename... Args> void require(bool condition, const char *pattern, Args &&...args) {
  if (!condition)
    throw UsageError(lathe::format(pattern, std::forward<Args>(args)...));
}

/// What the flags of tflite_convert say about quantization.
struct QuantizationFlags {
  /// What they mean together. Each flag that has no effect gets a line in `notes`.
  quant::Options choose(std::vector<std::string> &notes) const;

  bool quantizesWeights = false, toFloat16 = false, allowsFloatOps = true;
  std::optional<quant::Mode> integerOps;
  std::optional<quant::Io> type, inputType;
  std::vector<double> means, deviations, lows, highs;
  std::string calibration;
};

} // namespace lathe
