#include "tf/read/Checksum.h"

#include <bit>

#ifdef __x86_64__
#define LATHE_CRC_TARGET "crc32"
#define LATHE_CRC_WORD __builtin_ia32_crc32di
#define LATHE_CRC_BYTE __builtin_ia32_crc32qi
#else
#define LATHE_CRC_TARGET "crc"
#define LATHE_CRC_WORD __builtin_arm_crc32cd
#define LATHE_CRC_BYTE __builtin_arm_crc32cb
#endif

namespace lathe::tf {
namespace {

[[gnu::target(LATHE_CRC_TARGET)]] uint32_t extend(uint32_t crc, StringRef bytes) {
  const char *next = bytes.begin(), *end = bytes.end();
  for (uint64_t word = 0; end - next >= sizeof word; next += sizeof word) {
    __builtin_memcpy(&word, next, sizeof word);
    crc = LATHE_CRC_WORD(crc, word);
  }
  for (; next != end; ++next)
    crc = LATHE_CRC_BYTE(crc, *next);
  return crc;
}

} // namespace

uint32_t maskedChecksum(const MappedFile &file, StringRef part) {
  constexpr size_t kChunk = 4 << 20;
  uint32_t crc = ~0U;
  for (size_t start = 0; start < part.size(); start += kChunk) {
    crc = extend(crc, part.substr(start, kChunk));
    file.evict(part.substr(start, kChunk));
  }
  return std::rotr(~crc, 15) + 0xa282ead8U;
}

} // namespace lathe::tf
