#include "support/MappedFile.h"

#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Process.h"

#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace lathe {
namespace {

#ifndef _WIN32
/// A file that ends with a page, mapped before a page of zeros. LLVM would read all of such a file
/// into memory, to put a zero byte after it.
class WholePages : public llvm::MemoryBuffer {
public:
  WholePages(StringRef path, char *start, size_t size) : path(path) {
    init(start, start + size, /*RequiresNullTerminator=*/true);
  }
  WholePages(const WholePages &) = delete;
  ~WholePages() override { munmap(const_cast<char *>(getBufferStart()), getBufferSize() + 1); }

  static llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> map(StringRef path, size_t size) {
    int descriptor = open(path.str().c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
      return llvm::errnoAsErrorCode();
    llvm::scope_exit closes([&] { close(descriptor); });
    void *start = mmap(nullptr, size + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
      return llvm::errnoAsErrorCode();
    auto pages = std::make_unique<WholePages>(path, static_cast<char *>(start), size);
    if (mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED)
      return llvm::errnoAsErrorCode();
    return std::move(pages);
  }

  StringRef getBufferIdentifier() const override { return path; }
  BufferKind getBufferKind() const override { return MemoryBuffer_MMap; }

private:
  std::string path;
};
#endif

llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> map(StringRef path, uint64_t size) {
#ifndef _WIN32
  if (size > 0 && size % llvm::sys::Process::getPageSizeEstimate() == 0)
    return WholePages::map(path, size);
#endif
  return llvm::MemoryBuffer::getFile(path);
}

} // namespace

FileRef MappedFile::open(StringRef path) {
  llvm::sys::fs::file_status status;
  bool isFile = !llvm::sys::fs::status(path, status) && is_regular_file(status);
  // A model's folder may hold a pipe that never opens, or a link to a device that never ends.
  LATHE_REQUIRE(!is_other(status), "cannot read {0}: it is a pipe or a device, and not a file",
                quoted(path));
  auto buffer = map(path, isFile ? status.getSize() : 0);
  LATHE_REQUIRE(buffer, "cannot read {0}: {1}", quoted(path), buffer.getError().message());
  Job::addInput(status.getUniqueID());
  auto file = std::make_shared<MappedFile>();
  file->buffer = std::move(*buffer);
  return file;
}

void MappedFile::evict(StringRef part) const {
  if (buffer->getBufferKind() != llvm::MemoryBuffer::MemoryBuffer_MMap)
    return;
  // Touching one byte maps the pages around it, and may map their whole blocks.
  constexpr size_t kAroundBytes = 64 << 10, kBlockBytes = 2 << 20, kSmallBytes = 64 << 10;
  StringRef all = bytes();
  if (part.empty() || part.begin() < all.begin() || part.end() > all.end())
    return;
  size_t begin = part.begin() - all.begin(), end = begin + part.size();
  size_t first = (begin - std::min(begin, kAroundBytes)) / kBlockBytes;
  size_t last = llvm::divideCeil(end + kAroundBytes, kBlockBytes);
  auto drop = [&]([[maybe_unused]] size_t from, [[maybe_unused]] size_t to) {
#ifndef _WIN32
    StringRef blocks = all.slice(from * kBlockBytes, to * kBlockBytes);
    madvise(const_cast<char *>(blocks.data()), blocks.size(), MADV_DONTNEED);
#endif
  };
  if (part.size() > kSmallBytes)
    return drop(first, last);
  // Small parts are read several times and with their neighbours, so the last few blocks stay.
  constexpr size_t kLingering = 8;
  static thread_local std::pair<const MappedFile *, SmallVector<size_t>> lingering;
  auto &[file, kept] = lingering;
  if (std::exchange(file, this) != this)
    kept.clear();
  for (size_t block = first; block < last; ++block) {
    llvm::erase(kept, block);
    kept.push_back(block);
  }
  for (; kept.size() > kLingering; kept.erase(kept.begin()))
    drop(kept.front(), kept.front() + 1);
}

} // namespace lathe
