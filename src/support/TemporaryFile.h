#pragma once

#include "support/LLVM.h"
#include "llvm/Support/ErrorOr.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe {

/// A new file that goes with this object, or at a fatal signal, unless it is kept. LLVM's own
/// cannot lie in a folder whose path has a '%'.
class TemporaryFile {
public:
  /// Its name starts with `prefix`.
  static llvm::ErrorOr<std::unique_ptr<TemporaryFile>> create(StringRef folder, StringRef prefix,
                                                              unsigned permissions);
  TemporaryFile(std::string path, int descriptor)
      : path(std::move(path)), stream(descriptor, /*shouldClose=*/true) {}
  ~TemporaryFile();

  /// Closes it, and gives it a lasting name.
  std::error_code keepAs(StringRef name);

  const std::string path;
  llvm::raw_fd_ostream stream;

private:
  bool isOpen = true;
};

/// Has the file removed if a signal ends the process.
void removeOnSignal(StringRef path);

} // namespace lathe
