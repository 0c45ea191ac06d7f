#include "support/InputFiles.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/FileSystem.h"

namespace lathe {

static thread_local InputFiles *innermost = nullptr;

InputFiles::InputFiles() : outer(std::exchange(innermost, this)) {}

InputFiles::~InputFiles() { innermost = outer; }

void InputFiles::add(llvm::sys::fs::UniqueID file) {
  if (innermost)
    innermost->files.insert(file);
}

void InputFiles::requireOther(StringRef path) {
  llvm::sys::fs::UniqueID file;
  if (llvm::sys::fs::getUniqueID(path, file))
    return;
  for (const InputFiles *scope = innermost; scope; scope = scope->outer)
    if (scope->files.contains(file))
      throw UsageError(
          format("writing {0} would replace the model or another input", quoted(path)));
}

} // namespace lathe
