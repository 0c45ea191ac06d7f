// TensorFlow's speech features.
#pragma once

#include "ir/build/Val.h"

namespace lathe {

/// [channels, frames, bins] from [samples, channels], under a periodic Hann window that is padded
/// to a power of two.
Val spectrogram(Val audio, int64_t window, int64_t stride, bool squared);

struct MelBands {
  double lowestHertz = 20, highestHertz = 4000;
  int64_t count = 40;
};
/// The first `coefficients` mel-frequency cepstral coefficients of a squared spectrogram.
Val mfcc(Val power, Val sampleRate, const MelBands &bands, int64_t coefficients);

/// These refuse what the two formulas do not take.
void requireFraming(const Spec &audio, int64_t window, int64_t stride);
void requireBands(const MelBands &bands, int64_t coefficients);

} // namespace lathe
