#include "samples/decode/Wav.h"

#include "support/Refusal.h"
#include "llvm/Support/Endian.h"

namespace lathe::samples {
namespace {

using llvm::support::endian::read16le;
using llvm::support::endian::read32le;

constexpr int kPcm = 1, kFloat = 3, kExtensible = 0xFFFE;

struct Format {
  int encoding;
  int64_t channels, rate;
  /// The bytes of one value. Its bits may be fewer, and are then the upper ones.
  int64_t width;
};

Format parseFormat(StringRef chunk) {
  constexpr size_t kPlainBytes = 16, kSubformatAt = 24;
  LATHE_REQUIRE(chunk.size() >= kPlainBytes, "it has no whole 'fmt ' chunk before its sound");
  const char *at = chunk.data();
  int encoding = read16le(at);
  int64_t channels = read16le(at + 2), rate = read32le(at + 4), frameBytes = read16le(at + 12),
          bits = read16le(at + 14), width = (bits + 7) / 8;
  if (encoding == kExtensible && chunk.size() >= kSubformatAt + 2)
    encoding = read16le(at + kSubformatAt);
  LATHE_REQUIRE(encoding == kPcm || encoding == kFloat,
                "its sound is compressed, with the encoding {0:x}\n"
                "note: save it as PCM, as `ffmpeg -i in.wav out.wav` does",
                encoding);
  LATHE_REQUIRE(encoding == kPcm ? width >= 1 && width <= 4 : bits == 32 || bits == 64,
                "it has {0} of {1} bits", encoding == kPcm ? "integers" : "floats", bits);
  LATHE_REQUIRE(
      channels > 0 && rate > 0 && frameBytes == channels * width,
      "its header is damaged: {0} channels of {1} bits, in frames of {2} bytes, at {3} Hz",
      channels, bits, frameBytes, rate);
  return {encoding, channels, rate, width};
}

Tensor decodeFrames(StringRef data, const Format &format) {
  int64_t width = format.width, count = data.size() / width / format.channels;
  LATHE_REQUIRE(count > 0, "it holds no sound");
  Ints shape = {count, format.channels};
  data = data.take_front(count * format.channels * width);
  if (format.encoding == kFloat) {
    Tensor frames =
        Tensor::fromBytes(width == 4 ? DType::F32 : DType::F64, shape, data).cast(DType::F32);
    LATHE_REQUIRE(llvm::all_of(frames.values<float>(), [](float x) { return std::isfinite(x); }),
                  "it has NaN or infinity");
    return frames;
  }
  Tensor frames = Tensor::empty(DType::F32, shape);
  // Only values of one byte are unsigned.
  uint32_t offset = width == 1 ? 1U << 31 : 0;
  const uint8_t *next = data.bytes_begin();
  for (float &value : frames.values<float>()) {
    uint32_t bits = 0;
    for (int64_t byte = 0; byte < width; ++byte)
      bits = bits >> 8 | uint32_t{*next++} << 24;
    value = static_cast<float>(static_cast<int32_t>(bits ^ offset)) * 0x1p-31F;
  }
  return frames;
}

} // namespace

bool isWav(StringRef bytes) { return bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WAVE"; }

Sound decodeWav(StringRef bytes) {
  // A program that writes to a pipe cannot go back to fill a size in, and leaves one past this.
  constexpr uint64_t kOpenSize = 0x7FFF0000;
  StringRef header;
  for (StringRef rest = bytes.substr(12); rest.size() >= 8;) {
    StringRef name = rest.take_front(4);
    uint64_t size = read32le(rest.data() + 4);
    StringRef chunk = rest.substr(8, size);
    if (name == "fmt ")
      header = chunk;
    if (name == "data") {
      Format format = parseFormat(header);
      LATHE_REQUIRE(chunk.size() == size || size >= kOpenSize,
                    "it ends too soon, after {0} of its {1} bytes of sound", chunk.size(), size);
      return {decodeFrames(chunk, format), format.rate};
    }
    rest = rest.substr(8 + llvm::alignTo(size, 2));
  }
  refuse("it ends before its sound starts");
}

} // namespace lathe::samples
