#pragma once

#include "support/OutputFiles.h"
#include "llvm/Support/JSON.h"

namespace lathe {

/// `path` with `suffix` in place of its own.
std::string fileBeside(StringRef path, StringRef suffix);

/// The size of the file that will become `path`.
uint64_t stagedBytes(OutputFiles &files, StringRef path);

/// A name from a model, with any bytes that are not UTF-8 replaced.
llvm::json::Value jsonText(StringRef text);

} // namespace lathe
