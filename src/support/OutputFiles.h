#pragma once

#include "support/TemporaryFile.h"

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

  llvm::raw_fd_ostream &create(StringRef path);

  /// Flushes the file that will become `path`, and says where it can be read before `commit`.
  std::string staged(StringRef path);

  /// The same for all files, each behind the path that it will become.
  std::vector<std::pair<std::string, std::string>> allStaged();
  void commit();

private:
  struct File {
    void flush();

    std::string path;
    std::unique_ptr<TemporaryFile> temporary;
  };
  bool isRehearsal;
  std::list<File> files;
};

} // namespace lathe
