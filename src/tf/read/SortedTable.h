#pragma once

#include "support/MappedFile.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::tf {

/// The entries of a LevelDB table, as a checkpoint's index is. The values lie in `file`.
llvm::StringMap<StringRef> readSortedTable(const MappedFile &file);

} // namespace lathe::tf
