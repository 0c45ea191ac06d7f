// How the library says no. A Refusal's text is for the user: it names the thing, the place and
// the way out, starts in lower case, and may go on with lines that start "note: ".
#pragma once

#include "support/LLVM.h"
#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace lathe {

/// A model or file that cannot be handled. The command exits with status 1.
class Refusal : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Options that are wrong whatever the model. The command exits with status 2.
class UsageError : public Refusal {
public:
  using Refusal::Refusal;
};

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
