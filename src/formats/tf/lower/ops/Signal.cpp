#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Audio.h"
#include "formulas/Fourier.h"

namespace lathe::tf {
namespace {

template <FftKind kind, int64_t axes> Val transform(const Node &n) {
  bool isReal = kind == FftKind::Rfft || kind == FftKind::Irfft;
  Ints lengths = isReal ? n.intsOperand(1) : Ints(n[0].shape().take_back(axes));
  LATHE_REQUIRE(lengths.size() == axes, "it needs {0} axes, and a length for each", axes);
  return fourier(kind, n[0], lengths);
}

Val audioSpectrogram(const Node &n) {
  return spectrogram(n[0], n.integer("window_size"), n.integer("stride"),
                     n.flag("magnitude_squared"));
}

Val cepstrum(const Node &n) {
  MelBands bands{n.real("lower_frequency_limit", 20), n.real("upper_frequency_limit", 4000),
                 n.integer("filterbank_channel_count", 40)};
  return mfcc(n.ranked(0, 3), n[1], bands, n.integer("dct_coefficient_count", 13));
}

} // namespace

Rows signalRows() {
  return {
      {"FFT", transform<FftKind::Fft, 1>},       {"FFT2D", transform<FftKind::Fft, 2>},
      {"FFT3D", transform<FftKind::Fft, 3>},     {"IFFT", transform<FftKind::Ifft, 1>},
      {"IFFT2D", transform<FftKind::Ifft, 2>},   {"IFFT3D", transform<FftKind::Ifft, 3>},
      {"RFFT", transform<FftKind::Rfft, 1>},     {"RFFT2D", transform<FftKind::Rfft, 2>},
      {"RFFT3D", transform<FftKind::Rfft, 3>},   {"IRFFT", transform<FftKind::Irfft, 1>},
      {"IRFFT2D", transform<FftKind::Irfft, 2>}, {"IRFFT3D", transform<FftKind::Irfft, 3>},
      {"AudioSpectrogram", audioSpectrogram},    {"Mfcc", cepstrum},
  };
}

} // namespace lathe::tf
