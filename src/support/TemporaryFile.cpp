#include "support/TemporaryFile.h"

#include "support/Refusal.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <fcntl.h>
#include <unistd.h>

namespace lathe {

using llvm::sys::fs::TempFile;

llvm::Expected<TempFile> createTemporaryFile(StringRef folder, StringRef prefix,
                                             unsigned permissions) {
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
