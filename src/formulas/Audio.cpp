#include "formulas/Audio.h"

#include "ir/build/Bounds.h"
#include "ir/build/Build.h"

namespace lathe {

using std::numbers::pi;

static Val counting(const Size &count, int64_t axis, int64_t rank) {
  return cast(iota(count, axis, rank), DType::F32);
}

void requireFraming(const Spec &audio, int64_t window, int64_t stride) {
  LATHE_REQUIRE(audio.rank() == 2, "audio must be [samples, channels], not {0}", typeText(audio));
  LATHE_REQUIRE(window >= 2 && window <= 1 << 24 && stride >= 1,
                "a spectrogram cannot have a window of {0} and a stride of {1}", window, stride);
  requireAmount(stride, "a stride");
}

Val spectrogram(Val audio, int64_t window, int64_t stride, bool squared) {
  requireFraming(audio.spec(), window, stride);
  int64_t length = llvm::PowerOf2Ceil(window);
  Size count = larger((audio.size(0) - window) / stride + 1, 0);
  Val frames = gather(transpose(audio, {1, 0}), iota(count, 0, 2) * stride + iota(window), 1);
  Val hann = 0.5 - 0.5 * cos(counting(window, 0, 1) * (2 * pi / window));
  Val size = abs(fft(FftKind::Rfft, padAxis(frames * hann, 2, 0, length - window), length));
  return squared ? square(size) : size;
}

void requireBands(const MelBands &bands, int64_t coefficients) {
  LATHE_REQUIRE(bands.lowestHertz >= 0 && bands.lowestHertz < bands.highestHertz,
                "the mel bands cannot run from {0} to {1} Hz", bands.lowestHertz,
                bands.highestHertz);
  LATHE_REQUIRE(coefficients >= 1 && coefficients <= bands.count,
                "{0} mel bands cannot give {1} coefficients", bands.count, coefficients);
  requireAmount(bands.count, "a number of mel bands");
}

Val mfcc(Val power, Val sampleRate, const MelBands &bands, int64_t coefficients) {
  requireBands(bands, coefficients);
  // Each band is a triangle on the mel scale, reaching to its neighbours' centres.
  double lowest = std::log1p(bands.lowestHertz / 700);
  double spacing = (std::log1p(bands.highestHertz / 700) - lowest) / (bands.count + 1);
  Val bins = counting(power.size(-1), 1, 2);
  Val hertzPerBin = 0.5 * cast(sampleRate, DType::F32) / (power.size(-1) - 1).val(DType::F32);
  Val place = (log1p(bins * hertzPerBin / 700) - lowest) / spacing;
  Val isHeard = greaterEqual(bins, floor(1.5 + bands.lowestHertz / hertzPerBin));
  Val filters = select(isHeard, relu(1 - abs(place - 1 - counting(bands.count, 0, 2))), 0);

  Val angles = counting(coefficients, 0, 2) * (counting(bands.count, 1, 2) + 0.5);
  Val cosines = cos(angles * (pi / bands.count)) * std::sqrt(2.0 / bands.count);
  return dense(log(looseMax(dense(sqrt(power), filters), 1e-12)), cosines);
}

} // namespace lathe
