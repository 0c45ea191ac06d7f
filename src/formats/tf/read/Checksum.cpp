#include "formats/tf/read/Checksum.h"

#include "tensor/kernels/Loops.h"

#include <bit>
#include <crypto++/crc.h>

namespace lathe::tf {

uint32_t maskedChecksum(const FilePart &part) {
  constexpr size_t kChunkBytes = 2 << 20;
  CryptoPP::CRC32C crc;
  for (StringRef rest = part.bytes; !rest.empty(); rest = rest.substr(kChunkBytes)) {
    StringRef chunk = rest.take_front(kChunkBytes);
    crc.Update(chunk.bytes_begin(), chunk.size());
    if (part.file)
      part.file->evict(chunk);
  }
  uint32_t sum = 0;
  crc.Final(reinterpret_cast<CryptoPP::byte *>(&sum));
  return std::rotr(sum, 15) + 0xa282ead8U;
}

std::vector<uint32_t> maskedChecksums(ArrayRef<FilePart> parts) {
  int64_t total = 0;
  for (const FilePart &part : parts)
    total += part.bytes.size();
  // A word costs about what an element does in other loops.
  int64_t wordsEach = total / 8 / std::max<int64_t>(parts.size(), 1) + 1;
  std::vector<uint32_t> sums(parts.size());
  parallelRanges(parts.size(), wordsEach, [&](int64_t begin, int64_t end) {
    std::transform(parts.begin() + begin, parts.begin() + end, sums.begin() + begin,
                   maskedChecksum);
  });
  return sums;
}

} // namespace lathe::tf
