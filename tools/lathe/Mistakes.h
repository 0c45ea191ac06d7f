// What to tell someone whose command line is wrong.
#pragma once

#include "support/LLVM.h"

#include <CLI/App.hpp>

namespace lathe {

/// Throws a UsageError that suggests a command, unless `word` is one or a flag.
void requireCommand(const CLI::App &app, StringRef word);

/// Throws a UsageError for the parse of `app` that ended in `error`.
[[noreturn]] void explain(const CLI::App &app, const CLI::ParseError &error);

} // namespace lathe
