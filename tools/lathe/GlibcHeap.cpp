// Part of the static program on glibc alone: it tunes `malloc`, and checks what that gives.
#include "OutOfMemory.h"

#include <algorithm>
#include <cstdint>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

/// The heap grows by the first, and blocks of the second are mapped apart from it.
constexpr int kHeapStep = 16 << 20, kLeastMapped = 32 << 20;

/// A program's ops are reached by pointers all over the heap. Huge pages spare most of the misses
/// in the processor's table of pages, and most faults.
static void preferHugePages(void *start, size_t bytes) {
  size_t skew = reinterpret_cast<uintptr_t>(start) % getpagesize();
  madvise(static_cast<char *>(start) - skew, bytes + skew, MADV_HUGEPAGE);
}

static void *checked(void *memory, size_t bytes) {
  if (!memory && bytes > 0)
    lathe::endForWantOfMemory();
  if (bytes >= kLeastMapped)
    preferHugePages(memory, bytes);
  return memory;
}

// The linker's --wrap gives these their names.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming)
extern "C" {
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__wrap_malloc(size_t bytes) { return checked(__real_malloc(bytes), bytes); }
void *__wrap_calloc(size_t count, size_t bytes) {
  return checked(__real_calloc(count, bytes), std::min(count, bytes));
}
void *__wrap_realloc(void *old, size_t bytes) { return checked(__real_realloc(old, bytes), bytes); }
void *__real___sbrk(intptr_t);
void *__wrap___sbrk(intptr_t bytes) {
  void *start = __real___sbrk(bytes);
  if (bytes >= kHeapStep && reinterpret_cast<intptr_t>(start) != -1)
    preferHugePages(start, bytes);
  return start;
}
}
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)

[[gnu::constructor]] static void tuneHeap() {
  // Tensors come and go by the megabyte. Keeping their memory spares a fault for each page.
  mallopt(M_MMAP_THRESHOLD, kLeastMapped);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  mallopt(M_TOP_PAD, kHeapStep);
  // What one thread has let go then serves the next.
  mallopt(M_ARENA_MAX, 1);
}
