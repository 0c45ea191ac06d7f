#pragma once

#include "support/LLVM.h"
#include "llvm/Support/FileSystem/UniqueID.h"

#include <set>

namespace lathe {

/// The files that one command reads on this thread while this lives, which it must not replace.
/// A model may be many files, and an output may bring others beside it.
class InputFiles {
public:
  InputFiles();
  InputFiles(const InputFiles &) = delete;
  ~InputFiles();

  static void add(llvm::sys::fs::UniqueID file);
  /// Throws a UsageError if `path` is one of them.
  static void requireOther(StringRef path);

private:
  std::set<llvm::sys::fs::UniqueID> files;
  InputFiles *outer;
};

} // namespace lathe
