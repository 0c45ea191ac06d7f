// A CRC is a remainder of polynomials over bits, so that of two runs of bytes follows from theirs:
// crc(a b) = crc(a) * x^(bits in b) + crc(b). Cores, and lanes within one, each take their own run.
// Debian has no static library that comes near: Crypto++ takes three times as long.
#include "formats/tf/read/Checksum.h"

#include "tensor/kernels/Loops.h"

#include <bit>

#ifdef __x86_64__
#define LATHE_CRC_TARGET "crc32"
#define LATHE_CRC_WORD __builtin_ia32_crc32di
#define LATHE_HAS_CRC __builtin_cpu_supports("sse4.2")
#else
#include <sys/auxv.h>
#define LATHE_CRC_TARGET "crc"
#define LATHE_CRC_WORD __builtin_arm_crc32cd
#define LATHE_HAS_CRC (getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif

namespace lathe::tf {
namespace {

/// The highest bit of a remainder is the coefficient of x^0.
constexpr uint32_t kOne = 1U << 31, kPolynomial = 0x82f63b78;
constexpr size_t kChunkBytes = 2 << 20, kLaneBytes = 8 << 10;

constexpr uint32_t timesX(uint32_t a) { return (a >> 1) ^ (a & 1 ? kPolynomial : 0); }

constexpr uint32_t times(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = timesX(b))
    product ^= a & kOne ? b : 0;
  return product;
}

/// x^(8 * bytes).
constexpr uint32_t shiftOf(size_t bytes) {
  uint32_t power = kOne;
  for (uint32_t square = kOne >> 8; bytes != 0; bytes >>= 1, square = times(square, square))
    power = bytes & 1 ? times(power, square) : power;
  return power;
}

uint32_t extendByBytes(uint32_t crc, StringRef bytes) {
  static constexpr auto kShifted = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte)
      table[byte] = times(kOne >> 8, byte);
    return table;
  }();
  for (uint8_t byte : bytes)
    crc = (crc >> 8) ^ kShifted[(crc ^ byte) & 0xff];
  return crc;
}

uint64_t wordAt(const char *place) {
  uint64_t word = 0;
  __builtin_memcpy(&word, place, sizeof word);
  return word;
}

/// The instruction takes three cycles, and one can start in each.
[[gnu::target(LATHE_CRC_TARGET)]] uint32_t extendByWords(uint32_t crc, StringRef bytes) {
  constexpr uint32_t kLaneShift = shiftOf(kLaneBytes);
  for (; bytes.size() >= 3 * kLaneBytes; bytes = bytes.drop_front(3 * kLaneBytes)) {
    uint32_t second = 0, third = 0;
    for (const char *at = bytes.data(); at != bytes.data() + kLaneBytes; at += sizeof(uint64_t)) {
      crc = LATHE_CRC_WORD(crc, wordAt(at));
      second = LATHE_CRC_WORD(second, wordAt(at + kLaneBytes));
      third = LATHE_CRC_WORD(third, wordAt(at + 2 * kLaneBytes));
    }
    crc = times(kLaneShift, times(kLaneShift, crc) ^ second) ^ third;
  }
  for (; bytes.size() >= sizeof(uint64_t); bytes = bytes.drop_front(sizeof(uint64_t)))
    crc = LATHE_CRC_WORD(crc, wordAt(bytes.data()));
  return extendByBytes(crc, bytes);
}

struct Chunk {
  size_t part, start;
  uint32_t crc = 0;
};

} // namespace

std::vector<uint32_t> maskedChecksums(ArrayRef<FilePart> parts) {
  std::vector<Chunk> chunks;
  int64_t total = 0;
  for (auto [index, part] : llvm::enumerate(parts)) {
    for (size_t start = 0; start < part.bytes.size(); start += kChunkBytes)
      chunks.push_back({index, start});
    total += part.bytes.size();
  }
  auto bytesOf = [&](const Chunk &chunk) {
    return parts[chunk.part].bytes.substr(chunk.start, kChunkBytes);
  };
  auto *extend = LATHE_HAS_CRC ? extendByWords : extendByBytes;
  // A word costs about what an element does in other loops.
  int64_t wordsEach = total / 8 / std::max<int64_t>(chunks.size(), 1) + 1;
  parallelRanges(chunks.size(), wordsEach, [&](int64_t begin, int64_t end) {
    for (Chunk &chunk : MutableArrayRef(chunks).slice(begin, end - begin)) {
      chunk.crc = extend(chunk.start == 0 ? ~0U : 0, bytesOf(chunk));
      if (const MappedFile *file = parts[chunk.part].file)
        file->evict(bytesOf(chunk));
    }
  });

  std::vector<uint32_t> sums(parts.size(), ~0U);
  for (const Chunk &chunk : chunks)
    sums[chunk.part] =
        chunk.crc ^
        (chunk.start == 0 ? 0 : times(sums[chunk.part], shiftOf(bytesOf(chunk).size())));
  for (uint32_t &sum : sums)
    sum = std::rotr(~sum, 15) + 0xa282ead8U;
  return sums;
}

} // namespace lathe::tf
