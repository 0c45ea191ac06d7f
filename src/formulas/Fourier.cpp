#include "formulas/Fourier.h"

namespace lathe {

Val fourier(FftKind kind, Val x, IntsRef lengths) {
  using enum FftKind;
  LATHE_REQUIRE(!lengths.empty() && lengths.size() <= x.rank(),
                "a transform over {0} axes does not fit {1}", lengths.size(), typeText(x.spec()));
  LATHE_REQUIRE(!llvm::is_contained(lengths, kUnknown),
                "the length of a transform must be known at compile time; fix it with --input");
  Ints axes = range(-std::ssize(lengths), 0);
  for (auto [axis, length] : llvm::zip(axes, lengths))
    x = sliceAxis(x, axis, 0, kind == Irfft && axis == -1 ? length / 2 + 1 : length);
  if (kind == Rfft)
    x = fft(Rfft, x, lengths.back());
  FftKind complex = kind == Fft || kind == Rfft ? Fft : Ifft;
  for (auto [axis, length] : llvm::zip(axes, lengths.drop_back(kind != complex)))
    if (length != 1)
      x = moveAxis(fft(complex, moveAxis(x, axis, -1), length), -1, axis);
  return kind == Irfft ? fft(Irfft, x, lengths.back()) : x;
}

Val fittedTransform(Val x, int64_t length, bool inverse, bool oneSided) {
  LATHE_REQUIRE(length > 0, "its length must be known at compile time; fix it with --input");
  int64_t taken = inverse && oneSided ? length / 2 + 1 : length;
  Size kept = smaller(x.size(-1), taken);
  x = padAxis(sliceAxis(x, -1, 0, kept), -1, 0, taken - kept);
  x = reshape(x, x.sizes().with(-1, taken));
  if (oneSided && !inverse && !isComplex(x.dtype()))
    return fft(FftKind::Rfft, x, length);
  x = isComplex(x.dtype()) ? x : cast(x, complexOf(x.dtype()));
  if (inverse)
    return fft(oneSided ? FftKind::Irfft : FftKind::Ifft, x, length);
  return sliceAxis(fft(FftKind::Fft, x, length), -1, 0, oneSided ? length / 2 + 1 : length);
}

} // namespace lathe
