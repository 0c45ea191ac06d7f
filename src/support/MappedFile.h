#pragma once

#include "support/LLVM.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>

namespace lathe {

/// An input file in memory. Tensors that point into it share its ownership.
class MappedFile {
public:
  /// Refuses a path that is missing, unreadable or a folder.
  static std::shared_ptr<const MappedFile> open(StringRef path);

  StringRef path() const { return buffer->getBufferIdentifier(); }
  /// The contents. A zero byte follows them, as MLIR's parser requires.
  StringRef bytes() const { return buffer->getBuffer(); }

  /// Lets the system drop the pages of `part` from this process. They come back when read.
  void evict(StringRef part) const;

private:
  std::unique_ptr<llvm::MemoryBuffer> buffer;
};

using FileRef = std::shared_ptr<const MappedFile>;

} // namespace lathe
