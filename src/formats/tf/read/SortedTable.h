#pragma once

#include "support/MappedFile.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::tf {

/// The entries of a LevelDB table, as a checkpoint's index is.
llvm::StringMap<std::string> readSortedTable(const MappedFile &file);

} // namespace lathe::tf
