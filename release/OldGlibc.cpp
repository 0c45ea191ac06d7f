// What Debian's archives and headers use of glibc 2.36, and glibc 2.28 lacks.
#include <cstdint>
#include <cstdlib>
#include <unistd.h>

extern "C" {
/// Zero is always safe: counts of references are then atomic.
char __libc_single_threaded = 0; // NOLINT(*-reserved-identifier)

/// LLVM and libarchive ask for no more than the 256 bytes that `getentropy` gives.
void arc4random_buf(void *bytes, size_t count) noexcept {
  if (getentropy(bytes, count) != 0)
    abort();
}

uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  arc4random_buf(&bits, sizeof bits);
  return bits;
}
}
