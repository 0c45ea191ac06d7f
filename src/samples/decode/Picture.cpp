#include "samples/decode/Picture.h"

#include "support/Refusal.h"
#include "llvm/Support/DataExtractor.h"

namespace lathe::samples {

void requirePixelsWithinLimit(uint64_t width, uint64_t height, uint64_t fileBytes) {
  constexpr uint64_t kLongestSide = 65535, kMost = 1 << 28, kFree = 1 << 25, kPerByte = 200;
  LATHE_REQUIRE(std::max(width, height) <= kLongestSide && width * height <= kMost,
                "it has {0}x{1} pixels, and the limit is {2} in all and {3} on a side", width,
                height, kMost, kLongestSide);
  LATHE_REQUIRE(width * height <= std::max(kFree, kPerByte * fileBytes),
                "it has {0}x{1} pixels in {2} bytes, and the limit is {3} for each byte, or else "
                "{4} in all",
                width, height, fileBytes, kPerByte, kFree);
}

int orientationIn(StringRef exif) {
  constexpr uint16_t kOrientation = 0x112, kEntryBytes = 12, kValueAt = 8;
  // It reads zeros past the end.
  llvm::DataExtractor tiff(exif, /*IsLittleEndian=*/exif.starts_with("II"), 0);
  auto shortAt = [&](uint64_t at) { return tiff.getU16(&at); };
  uint64_t header = 4, directory = tiff.getU32(&header);
  for (uint64_t index = 0; index < shortAt(directory); ++index)
    if (uint64_t entry = directory + 2 + index * kEntryBytes; shortAt(entry) == kOrientation) {
      int value = shortAt(entry + kValueAt);
      return value >= 1 && value <= 8 ? value : 1;
    }
  return 1;
}

} // namespace lathe::samples
