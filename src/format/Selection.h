// Which part of a model a reader is to read.
#pragma once

#include "lathe/Selection.h"
#include "support/LLVM.h"

namespace lathe {

/// The choice for the input `name`, with or without ":0", or an empty one of that name.
InputChoice choiceOf(const Selection &selection, StringRef name);
/// The keys to read among a model's. Refuses an unknown key, and an unclear default.
std::vector<std::string> chooseSignatures(const Selection &selection, ArrayRef<std::string> keys);

} // namespace lathe
