#include "support/TemporaryFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <mutex>

namespace lathe {

namespace fs = llvm::sys::fs;

/// LLVM takes over ignored signals too. It would remove the files, and the command would go on
/// without them, as under `nohup` or past a limit on file sizes.
static void installCleanup() {
#ifndef _WIN32
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  SmallVector<int> ignored;
  for (int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR2, SIGXFSZ})
    if (struct sigaction now = {};
        sigaction(signal, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
      ignored.push_back(signal);
  llvm::sys::SetInterruptFunction(nullptr);
  for (int signal : ignored)
    std::signal(signal, SIG_IGN);
#endif
}

void removeOnSignal(StringRef path) {
  installCleanup();
  llvm::sys::RemoveFileOnSignal(path);
}

llvm::ErrorOr<std::unique_ptr<TemporaryFile>>
TemporaryFile::create(StringRef folder, StringRef prefix, unsigned permissions) {
  while (true) {
    SmallVector<char> name;
    fs::createUniquePath(prefix + "%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
    std::string path = (folder + "/" + name).str();
    int descriptor = -1;
    std::error_code error =
        fs::openFileForReadWrite(path, descriptor, fs::CD_CreateNew, fs::OF_None, permissions);
    if (error == std::errc::file_exists)
      continue;
    if (error)
      return error;
    removeOnSignal(path);
    return std::make_unique<TemporaryFile>(path, descriptor);
  }
}

TemporaryFile::~TemporaryFile() {
  if (isOpen)
    stream.close();
  stream.clear_error();
  std::ignore = fs::remove(path);
  llvm::sys::DontRemoveFileOnSignal(path);
}

std::error_code TemporaryFile::keepAs(StringRef name) {
  isOpen = false;
  stream.close();
  if (stream.has_error())
    return stream.error();
  // A file that is mounted on its own, as in a container, can be written but not replaced.
  return fs::rename(path, name) ? fs::copy_file(path, name) : std::error_code();
}

} // namespace lathe
