#include "formats/tf/read/Checksum.h"

#include "tensor/kernels/Loops.h"
#include "llvm/Support/Endian.h"

#include <bit>
#include <cryptopp/crc.h>

#ifdef __x86_64__
#include <nmmintrin.h>
#endif

namespace lathe::tf {
namespace {

/// The product of two polynomials modulo CRC-32C's, in whose bit order 1 is the highest bit.
constexpr uint32_t times(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = (b >> 1) ^ (b % 2 * 0x82f63b78U))
    product ^= (a >> 31) * b;
  return product;
}

/// The CRC of two texts in a row is `times(first, shiftBy(second's size)) ^ second`.
constexpr uint32_t shiftBy(size_t bytes) {
  uint32_t shift = 1U << 31;
  for (uint32_t power = shift >> 8; bytes != 0; bytes /= 2, power = times(power, power))
    shift = bytes % 2 ? times(shift, power) : shift;
  return shift;
}

#ifdef __x86_64__
/// The instruction takes three cycles, so three stretches go side by side.
[[gnu::target("sse4.2")]] uint32_t extendedByInstruction(uint32_t sum, StringRef bytes) {
  constexpr size_t kStretch = 8 << 10;
  constexpr uint32_t kShift = shiftBy(kStretch);
  auto word = [&](size_t at) { return llvm::support::endian::read64le(bytes.data() + at); };
  uint64_t first = ~sum;
  for (; bytes.size() >= 3 * kStretch; bytes = bytes.drop_front(3 * kStretch)) {
    uint64_t second = 0, third = 0;
    for (size_t at = 0; at < kStretch; at += 8) {
      first = _mm_crc32_u64(first, word(at));
      second = _mm_crc32_u64(second, word(at + kStretch));
      third = _mm_crc32_u64(third, word(at + 2 * kStretch));
    }
    first = times(times(first, kShift) ^ second, kShift) ^ third;
  }
  for (; bytes.size() >= 8; bytes = bytes.drop_front(8))
    first = _mm_crc32_u64(first, word(0));
  for (uint8_t byte : bytes.bytes())
    first = _mm_crc32_u8(first, byte);
  return ~first;
}
#endif

/// The CRC of the text whose CRC is `sum`, with `bytes` after it.
uint32_t extended(uint32_t sum, StringRef bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2"))
    return extendedByInstruction(sum, bytes);
#endif
  uint32_t own = 0;
  CryptoPP::CRC32C().CalculateDigest(reinterpret_cast<CryptoPP::byte *>(&own), bytes.bytes_begin(),
                                     bytes.size());
  return times(sum, shiftBy(bytes.size())) ^ own;
}

} // namespace

uint32_t maskedChecksum(const FilePart &part) {
  constexpr size_t kChunkBytes = 2 << 20;
  uint32_t sum = 0;
  for (StringRef rest = part.bytes; !rest.empty(); rest = rest.substr(kChunkBytes)) {
    StringRef chunk = rest.take_front(kChunkBytes);
    sum = extended(sum, chunk);
    if (part.file)
      part.file->evict(chunk);
  }
  return std::rotr(sum, 15) + 0xa282ead8U;
}

std::vector<uint32_t> maskedChecksums(ArrayRef<FilePart> parts) {
  // In the order of the file, each of its pages is mapped once.
  auto order = llvm::to_vector(llvm::seq(parts.size()));
  llvm::sort(order,
             [&](size_t a, size_t b) { return parts[a].bytes.data() < parts[b].bytes.data(); });
  int64_t total = 0;
  for (const FilePart &part : parts)
    total += std::ssize(part.bytes);
  // One core keeps up with the reading of the graph, unless the weights are large.
  constexpr int64_t kBytesPerCost = 256;
  std::vector<uint32_t> sums(parts.size());
  parallelRanges(parts.size(), total / kBytesPerCost / std::max<int64_t>(parts.size(), 1) + 1,
                 [&](int64_t begin, int64_t end) {
                   for (size_t index : ArrayRef(order).slice(begin, end - begin))
                     sums[index] = maskedChecksum(parts[index]);
                 });
  return sums;
}

} // namespace lathe::tf
