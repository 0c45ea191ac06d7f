#pragma once

#include "support/MappedFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe {

/// A temporary file for data that should not stay in memory. It is written, and then mapped.
class ScratchFile {
public:
  ScratchFile();
  ScratchFile(const ScratchFile &) = delete;
  ~ScratchFile();

  /// Returns where `bytes` start.
  uint64_t append(StringRef bytes);
  /// The contents, which outlive this object.
  FileRef map() const;

private:
  llvm::sys::fs::TempFile file;
  llvm::raw_fd_ostream stream;
};

} // namespace lathe
