#pragma once

#include "support/LLVM.h"

#include <CLI/App.hpp>

namespace lathe {

/// The lines for a shell's start-up file. They make it ask `lathe complete`.
std::string completionScript(StringRef shell);

/// The commands, flags or values that may end `line`, one a line. With none, a shell offers files.
std::string completions(const CLI::App &app, StringRef line);

} // namespace lathe
