#include "support/Fingerprint.h"

#include "llvm/Support/Endian.h"

#include <bit>

namespace lathe {
namespace {

using llvm::support::endian::read32le;
using llvm::support::endian::read64le;
using std::rotr;

constexpr uint64_t k0 = 0xc3a5c85c97cb3127, k1 = 0xb492b66fbe98f273, k2 = 0x9ae16a3b2f90404f;

uint64_t mixed(uint64_t x) { return x ^ (x >> 47); }

struct Pair {
  uint64_t u = 0, v = 0;
  uint64_t joined(uint64_t factor) const {
    return mixed((v ^ mixed((u ^ v) * factor)) * factor) * factor;
  }
};

uint64_t ofAtMost64(StringRef text) {
  uint64_t size = text.size(), factor = k2 + 2 * size;
  const uint8_t *first = text.bytes_begin(), *end = text.bytes_end();
  if (size == 0)
    return k2;
  if (size < 4)
    return mixed(((first[0] + 256 * first[size / 2]) * k2) ^ ((size + 4 * end[-1]) * k0)) * k2;
  if (size < 8)
    return Pair{size + 8 * uint64_t{read32le(first)}, read32le(end - 4)}.joined(factor);
  uint64_t head = read64le(first), tail = read64le(end - 8);
  if (size <= 16)
    return Pair{rotr(tail, 37) * factor + head + k2, (rotr(head + k2, 25) + tail) * factor}.joined(
        factor);
  auto stirred = [](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t seed) {
    return Pair{rotr(a + b, 43) + rotr(c, 30) + d, a + rotr(b + seed, 18) + c};
  };
  head *= size <= 32 ? k1 : k2;
  Pair outer = stirred(head, read64le(first + 8), tail * factor, read64le(end - 16) * k2, k2);
  if (size <= 32)
    return outer.joined(factor);
  return stirred(read64le(first + 16) * factor, read64le(first + 24),
                 (outer.u + read64le(end - 32)) * factor,
                 (outer.joined(factor) + read64le(end - 24)) * factor, head)
      .joined(factor);
}

Pair ofHalfBlock(const char *bytes, uint64_t seed, uint64_t otherSeed) {
  uint64_t start = seed + read64le(bytes), last = read64le(bytes + 24);
  uint64_t sum = start + read64le(bytes + 8) + read64le(bytes + 16);
  return {sum + last, rotr(otherSeed + start + last, 21) + rotr(sum, 44) + start};
}

} // namespace

uint64_t fingerprintOf(StringRef text) {
  if (text.size() <= 64)
    return ofAtMost64(text);
  uint64_t x = 81 * k2 + read64le(text.data()), y = 81 * k1 + 113, z = mixed(y * k2 + 113) * k2;
  Pair low, high;
  auto absorb = [&](const char *block, uint64_t factor, uint64_t weight) {
    uint64_t next = (rotr(x + y + low.u + read64le(block + 8), 37) * factor) ^ (high.v * weight);
    y = rotr(y + low.v + read64le(block + 48), 42) * factor + low.u * weight + read64le(block + 40);
    x = rotr(z + high.u, 33) * factor;
    z = next;
    low = ofHalfBlock(block, low.v * factor, z + high.u);
    high = ofHalfBlock(block + 32, x + high.v, y + read64le(block + 16));
  };
  for (size_t at = 0; at + 64 < text.size(); at += 64)
    absorb(text.data() + at, k1, 1);
  uint64_t factor = k1 + 2 * (z % 256);
  high.u += (text.size() - 1) % 64;
  low.u += high.u;
  high.u += low.u;
  absorb(text.end() - 64, factor, 9);
  return Pair{Pair{low.u, high.u}.joined(factor) + mixed(y) * k0 + z,
              Pair{low.v, high.v}.joined(factor) + x}
      .joined(factor);
}

} // namespace lathe
