// The lathe command, for the program of that name and for the Python package.
#pragma once

#include "Caller.h"
#include "support/LLVM.h"

namespace lathe {

constexpr StringRef kNoMemory = "the model needs more memory than there is";

/// What to tell the user of the exception that is being handled.
std::string currentErrorText();

/// Returns the exit status. The first word is the program's name.
int runCommandLine(MutableArrayRef<char *> words, const Caller &caller);

} // namespace lathe
