// What Debian's archives and headers use of glibc 2.36, and glibc 2.28 lacks.
#include <cstdint>
#include <cstdlib>
#include <unistd.h>

extern "C" {
/// Zero is always safe: counts of references are then atomic.
char __libc_single_threaded = 0; // NOLINT(*-reserved-identifier)

uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0)
    abort();
  return bits;
}
}
