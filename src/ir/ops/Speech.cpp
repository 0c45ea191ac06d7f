// Speech features, as ops around their formulas.
#include "formulas/Audio.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/ops/Kernels.h"

namespace lathe {

Specs SpectrogramOp::infer(Shapes op) {
  const Spec &audio = op.getAudio();
  requireType(audio, kFloat, "the audio");
  requireFraming(audio, op.getWindow(), op.getStride());
  Dim frames = (audio.dim(0) - op.getWindow()) / op.getStride() + 1;
  frames = frames.isStatic() ? Dim(std::max<int64_t>(frames.value(), 0)) : Dim();
  int64_t bins = llvm::PowerOf2Ceil(op.getWindow()) / 2 + 1;
  return Spec(audio.dtype, {audio.dim(1), frames, bins});
}

Replacement SpectrogramOp::decompose() {
  return spectrogram(getAudio(), getWindow(), getStride(), getSquared());
}

template <typename Op> static MelBands bandsOf(Op op) {
  return {static_cast<double>(op.getLowest()), static_cast<double>(op.getHighest()), op.getBands()};
}

Specs MfccOp::infer(Shapes op) {
  requireType(op.getPower(), kFloat, "the spectrogram");
  requireRank(op.getPower(), 3, "the spectrogram");
  requireBands(bandsOf(op), op.getCoefficients());
  Spec result(op.getPower().dtype, op.getPower().shape);
  result.shape.back() = op.getCoefficients();
  return result;
}

Replacement MfccOp::decompose() {
  return mfcc(getPower(), reshape(getSampleRate(), {}), bandsOf(*this), getCoefficients());
}

} // namespace lathe
