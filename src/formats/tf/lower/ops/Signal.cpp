#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Audio.h"

namespace lathe::tf {
namespace {

/// Transforms each of the axes from `first` up to `end`, which count from the back.
Val alongAxes(FftKind kind, Val x, int64_t first, int64_t end) {
  for (int64_t axis : range(first, end)) {
    Dim length = x.dim(axis);
    LATHE_REQUIRE(length.isStatic(),
                  "the length of a transform must be known at compile time; fix it with --input");
    x = moveAxis(fft(kind, moveAxis(x, axis, -1), length.value()), -1, axis);
  }
  return x;
}

template <FftKind kind, int64_t axes> Val complexTransform(const Node &n) {
  return alongAxes(kind, n[0], -axes, 0);
}

Ints lengthsOf(const Node &n, int64_t axes) {
  Ints lengths = n.intsOperand(1);
  LATHE_REQUIRE(lengths.size() == axes, "fft_length must hold {0} lengths", axes);
  return lengths;
}

Val cropped(Val x, IntsRef lengths) {
  for (auto [axis, length] : llvm::zip(range(-static_cast<int64_t>(lengths.size()), 0), lengths))
    x = sliceAxis(x, axis, 0, length);
  return x;
}

template <int64_t axes> Val realTransform(const Node &n) {
  Ints lengths = lengthsOf(n, axes);
  Val half = fft(FftKind::Rfft, cropped(n[0], lengths), lengths.back());
  return alongAxes(FftKind::Fft, half, -axes, -1);
}

template <int64_t axes> Val inverseRealTransform(const Node &n) {
  Ints lengths = lengthsOf(n, axes);
  int64_t last = std::exchange(lengths.back(), lengths.back() / 2 + 1);
  return fft(FftKind::Irfft, alongAxes(FftKind::Ifft, cropped(n[0], lengths), -axes, -1), last);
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
      {"FFT", complexTransform<FftKind::Fft, 1>},
      {"FFT2D", complexTransform<FftKind::Fft, 2>},
      {"FFT3D", complexTransform<FftKind::Fft, 3>},
      {"IFFT", complexTransform<FftKind::Ifft, 1>},
      {"IFFT2D", complexTransform<FftKind::Ifft, 2>},
      {"IFFT3D", complexTransform<FftKind::Ifft, 3>},
      {"RFFT", realTransform<1>},
      {"RFFT2D", realTransform<2>},
      {"RFFT3D", realTransform<3>},
      {"IRFFT", inverseRealTransform<1>},
      {"IRFFT2D", inverseRealTransform<2>},
      {"IRFFT3D", inverseRealTransform<3>},
      {"AudioSpectrogram", audioSpectrogram},
      {"Mfcc", cepstrum},
  };
}

} // namespace lathe::tf
