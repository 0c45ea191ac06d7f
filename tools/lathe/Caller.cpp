#include "Caller.h"

#include "support/InputFiles.h"
#include "llvm/Support/FileSystem.h"

namespace lathe {

std::string Caller::readable(const std::string &model) const {
  if (llvm::sys::fs::UniqueID file; !llvm::sys::fs::getUniqueID(model, file))
    InputFiles::add(file);
  return exportModel ? exportModel(model) : model;
}

} // namespace lathe
