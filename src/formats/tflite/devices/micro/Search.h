// Which operators to run in strips, and in how many.
#pragma once

#include "formats/tflite/devices/micro/Strips.h"

namespace lathe::tflite::writer::micro {

struct Choice {
  std::vector<Run> runs;
  /// Estimates: the peak of the activations, and what the interpreter keeps for the added
  /// operators.
  int64_t peakBytes = 0, addedBytes = 0;
  /// The added arithmetic, as a share of the graph's.
  double addedWork = 0;
};

/// For a falling series of peaks, the cheapest ways to stay under each.
std::vector<Choice> findChoices(const Strips &strips);

} // namespace lathe::tflite::writer::micro
