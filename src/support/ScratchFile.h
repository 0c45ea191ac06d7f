#pragma once

#include "support/MappedFile.h"
#include "support/TemporaryFile.h"

namespace lathe {

/// A temporary file for data that should not stay in memory. It is written, and then mapped.
class ScratchFile {
public:
  ScratchFile();

  /// Returns where `bytes` start.
  uint64_t append(StringRef bytes);
  /// The contents, which outlive this object.
  FileRef map() const;

private:
  std::unique_ptr<TemporaryFile> file;
};

} // namespace lathe
