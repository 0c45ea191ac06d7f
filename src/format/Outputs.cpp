#include "format/Outputs.h"

#include "support/Names.h"
#include "llvm/Support/Path.h"

namespace lathe {

std::string fileBeside(StringRef path, StringRef suffix) {
  return (path.drop_back(llvm::sys::path::extension(path).size()) + suffix).str();
}

uint64_t stagedBytes(OutputFiles &files, StringRef path) {
  uint64_t bytes = 0;
  if (std::error_code error = llvm::sys::fs::file_size(files.staged(path), bytes))
    refuse("cannot write {0}: {1}", quoted(path), error.message());
  return bytes;
}

} // namespace lathe
