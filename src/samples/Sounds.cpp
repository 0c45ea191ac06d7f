#include "samples/Sounds.h"

#include "samples/Resize.h"
#include "samples/decode/Wav.h"
#include "support/Refusal.h"

namespace lathe::samples {
namespace {

/// Between these, resampling makes a sound at most 96 times as long.
constexpr int64_t kLowestRate = 4000, kHighestRate = 384000;

/// The last unknown axis, or else the longest. An unknown first one is a batch if another is long.
int64_t timeAxisOf(IntsRef sizes) {
  constexpr int64_t kMostChannels = 8;
  for (int64_t axis = std::ssize(sizes) - 1; axis > 0; --axis)
    if (sizes[axis] == kUnknown)
      return axis;
  const int64_t *longest = llvm::max_element(sizes);
  return sizes[0] == kUnknown && *longest <= kMostChannels ? 0 : longest - sizes.begin();
}

Tensor mixDown(const Tensor &frames) {
  int64_t channels = frames.dim(1);
  Tensor mono = Tensor::empty(DType::F32, {frames.dim(0), 1});
  const float *frame = frames.values<float>().data();
  for (float &value : mono.values<float>()) {
    value = static_cast<float>(std::accumulate(frame, frame + channels, 0.0) / channels);
    frame += channels;
  }
  return mono;
}

} // namespace

Tensor readSound(StringRef bytes, const Input &input, std::optional<int64_t> rate) {
  auto [frames, ownRate] = decodeWav(bytes);
  Ints sizes = input.spec.sizes();
  LATHE_REQUIRE(!sizes.empty() && !llvm::is_contained(sizes, 0), "it is a sound, and {0}",
                input.text());
  int64_t time = timeAxisOf(sizes), first = time == 0 ? 0 : 1;
  Ints clip(IntsRef(sizes).drop_front(first)), others = clip;
  others.erase(others.begin() + time - first);
  llvm::erase(others, 1);
  int64_t channels = others.empty() ? 1 : others[0];
  LATHE_REQUIRE(others.size() <= 1 && llvm::is_contained(Ints{1, 2, frames.dim(1)}, channels),
                "it is a sound, and {0}, which is no waveform\n"
                "note: if the model takes a spectrogram, compute that and save it as a .npy file",
                input.text());
  LATHE_REQUIRE(channels == 1 || frames.dim(1) == 1 || frames.dim(1) == channels,
                "it has {0} channels, and {1}", frames.dim(1), input.text());
  if (channels < frames.dim(1))
    frames = mixDown(frames);

  LATHE_REQUIRE(rate,
                "it has {0} samples a second, and a model does not say how many it takes\n"
                "note: give --sample-rate with the rate that it was trained on, as in 16000",
                ownRate);
  if (*rate != ownRate) {
    LATHE_REQUIRE(std::min(*rate, ownRate) >= kLowestRate &&
                      std::max(*rate, ownRate) <= kHighestRate,
                  "it would be resampled from {0} to {1} Hz, and the limits are {2} and {3}",
                  ownRate, *rate, kLowestRate, kHighestRate);
    frames = resample(frames, ownRate, *rate);
  }

  int64_t length = sizes[time] == kUnknown ? frames.dim(0) : sizes[time],
          count = llvm::divideCeil(frames.dim(0), length);
  Tensor clips = Tensor::zeros(DType::F32, {count * length, channels});
  clips.slice(0, 0, frames.dim(0)).assign(frames);
  clips = clips.reshape({count, length, channels});
  if (llvm::is_contained(IntsRef(clip).take_front(time - first), channels))
    clips = clips.transpose({0, 2, 1});
  clip[time - first] = length;

  Input taker = input;
  if (isInteger(input.spec.dtype) && !input.grid) {
    LATHE_REQUIRE(input.spec.dtype == DType::I16, "it is a sound, and {0}, not floats or int16",
                  input.text());
    taker.grid = {0x1p-15, 0};
  }
  return taker.holding(clips).reshape(join(Ints{count}, clip));
}

} // namespace lathe::samples
