#include "support/TemporaryFile.h"

#include "support/Refusal.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <fcntl.h>
#include <mutex>
#include <unistd.h>

namespace lathe {

using llvm::sys::fs::TempFile;

/// LLVM takes over ignored signals too. It would remove the files, and the command would go on
/// without them, as under `nohup` or past a limit on file sizes.
static void installCleanup() {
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
}

void removeOnSignal(StringRef path) {
  installCleanup();
  llvm::sys::RemoveFileOnSignal(path);
}

llvm::Expected<TempFile> createTemporaryFile(StringRef folder, StringRef prefix,
                                             unsigned permissions) {
  installCleanup();
  if (!folder.contains('%'))
    return TempFile::create(folder + "/" + prefix + "%%%%%%%%%%%%", permissions);
  // LLVM puts a random digit for each '%' of the whole path, so the folder goes by a descriptor.
  int descriptor = open(folder.str().c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  llvm::scope_exit closes([&] { close(descriptor); });
  auto file = createTemporaryFile(format("/proc/self/fd/{0}", descriptor), prefix, permissions);
  if (file) {
    llvm::sys::DontRemoveFileOnSignal(file->TmpName);
    file->TmpName = (folder + "/" + llvm::sys::path::filename(file->TmpName)).str();
    llvm::sys::RemoveFileOnSignal(file->TmpName);
  }
  return file;
}

} // namespace lathe
