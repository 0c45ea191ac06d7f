#pragma once

#include "support/LLVM.h"
#include "llvm/Support/FileSystem.h"

namespace lathe {

/// A new file in `folder`, whose name starts with `prefix`. A fatal signal removes it.
llvm::Expected<llvm::sys::fs::TempFile> createTemporaryFile(StringRef folder, StringRef prefix,
                                                            unsigned permissions);

/// Has the file removed if a signal ends the process.
void removeOnSignal(StringRef path);

} // namespace lathe
