// Throwing the errors of lathe/Errors.h.
#pragma once

#include "lathe/Errors.h"
#include "support/LLVM.h"
#include "llvm/Support/FormatVariadic.h"

namespace lathe {

/// `llvm::formatv` to a string.
template <typename... Args> std::string format(const char *pattern, Args &&...args) {
  return llvm::formatv(false, pattern, std::forward<Args>(args)...).str();
}

template <typename... Args>
[[noreturn, gnu::cold]] void refuse(const char *pattern, Args &&...args) {
  throw Refusal(lathe::format(pattern, std::forward<Args>(args)...));
}

} // namespace lathe

/// Refuses unless `condition` holds. The message's arguments are evaluated only then.
#define LATHE_REQUIRE(condition, ...) ((condition) ? void() : ::lathe::refuse(__VA_ARGS__))
