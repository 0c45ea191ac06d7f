// Names from a model, in messages.
#pragma once

#include "support/LLVM.h"

namespace lathe {

/// `name` in single quotes, with control characters escaped so that it cannot drive a terminal.
std::string quoted(StringRef name);
inline std::string quoted(const std::string &name) { return quoted(StringRef(name)); }
inline std::string quoted(std::string &name) { return quoted(StringRef(name)); }
inline std::string quoted(const char *name) { return quoted(StringRef(name)); }

/// `name` with control characters escaped.
std::string printable(StringRef name);

/// "'a', 'b', 'c'", cut short after a dozen.
std::string quotedList(ArrayRef<std::string> names);

/// Refuses with "there is no KIND 'name'", and suggests the nearest of `known`.
[[noreturn]] void refuseUnknownName(StringRef kind, StringRef name, ArrayRef<std::string> known);

} // namespace lathe
