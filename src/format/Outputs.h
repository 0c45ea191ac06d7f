#pragma once

#include "support/OutputFiles.h"

namespace lathe {

/// `path` with `suffix` in place of its own.
std::string fileBeside(StringRef path, StringRef suffix);

/// The size of the file that will become `path`.
uint64_t stagedBytes(OutputFiles &files, StringRef path);

} // namespace lathe
