#include "support/ScratchFile.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/FileSystem.h"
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

} // namespace

ScratchFile::ScratchFile() {
  auto made = TemporaryFile::create(folder(), "lathe-",
                                    llvm::sys::fs::owner_read | llvm::sys::fs::owner_write);
  if (!made)
    refuseToWrite(made.getError().message());
  file = std::move(*made);
  file->stream.SetUnbuffered();
}

uint64_t ScratchFile::append(StringRef bytes) {
  llvm::raw_fd_ostream &stream = file->stream;
  uint64_t start = stream.tell();
  stream << bytes;
  if (stream.has_error())
    refuseToWrite(stream.error().message());
  return start;
}

FileRef ScratchFile::map() const { return MappedFile::open(file->path); }

} // namespace lathe
