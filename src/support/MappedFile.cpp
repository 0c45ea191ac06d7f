#include "support/MappedFile.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>

namespace lathe {

FileRef MappedFile::open(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  LATHE_REQUIRE(buffer, "cannot read {0}: {1}", quoted(path), buffer.getError().message());
  auto file = std::make_shared<MappedFile>();
  file->buffer = std::move(*buffer);
  return file;
}

void MappedFile::evict(StringRef part) const {
  if (buffer->getBufferKind() != llvm::MemoryBuffer::MemoryBuffer_MMap)
    return;
  uint64_t page = llvm::sys::Process::getPageSizeEstimate();
  uintptr_t begin = llvm::alignTo(reinterpret_cast<uintptr_t>(part.begin()), page);
  uintptr_t end = llvm::alignDown(reinterpret_cast<uintptr_t>(part.end()), page);
  if (begin < end)
    madvise(reinterpret_cast<void *>(begin), end - begin, MADV_DONTNEED);
}

} // namespace lathe
