#pragma once

#include "support/LLVM.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <list>

namespace lathe {

/// The files that one command writes. Each goes to a temporary file beside its path, and only
/// `commit` gives them their names, so a failure leaves older files whole and no new ones.
class OutputFiles {
public:
  /// In a rehearsal, `create` throws this in place of making the first file.
  struct Rehearsed {};

  explicit OutputFiles(bool isRehearsal = false) : isRehearsal(isRehearsal) {}
  OutputFiles(const OutputFiles &) = delete;
  ~OutputFiles();

  llvm::raw_fd_ostream &create(StringRef path);

  /// Flushes the file that will become `path`, and says where it can be read before `commit`.
  std::string staged(StringRef path);

  /// The same for all files, each behind the path that it will become.
  std::vector<std::pair<std::string, std::string>> allStaged();
  void commit();

private:
  struct File {
    File(StringRef path, llvm::sys::fs::TempFile temporary);
    void flush();

    std::string path;
    llvm::sys::fs::TempFile temporary;
    llvm::raw_fd_ostream stream;
  };
  bool isRehearsal;
  std::list<File> files;
};

} // namespace lathe
