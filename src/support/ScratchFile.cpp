#include "support/ScratchFile.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "support/TemporaryFile.h"
#include "llvm/Support/Path.h"

namespace lathe {
namespace {

std::string folder() {
  SmallVector<char> path;
  llvm::sys::path::system_temp_directory(/*ErasedOnReboot=*/true, path);
  return {path.begin(), path.end()};
}

[[noreturn]] void refuseToWrite(StringRef reason) {
  refuse("cannot write a temporary file in {0}: {1}\nnote: choose another folder with TMPDIR",
         quoted(folder()), reason);
}

llvm::sys::fs::TempFile create() {
  auto file = createTemporaryFile(folder(), "lathe-",
                                  llvm::sys::fs::owner_read | llvm::sys::fs::owner_write);
  if (!file)
    refuseToWrite(llvm::toString(file.takeError()));
  return std::move(*file);
}

} // namespace

ScratchFile::ScratchFile()
    : file(create()), stream(file.FD, /*shouldClose=*/false, /*unbuffered=*/true) {}

ScratchFile::~ScratchFile() {
  stream.clear_error();
  llvm::consumeError(file.discard());
}

uint64_t ScratchFile::append(StringRef bytes) {
  uint64_t start = stream.tell();
  stream << bytes;
  if (stream.has_error())
    refuseToWrite(stream.error().message());
  return start;
}

FileRef ScratchFile::map() const { return MappedFile::open(file.TmpName); }

} // namespace lathe
