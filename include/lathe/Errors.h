// How the library says no. A call that throws has changed no file.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace lathe {

/// A model or file that cannot be handled. Its text is for the user: it names the thing, the place
/// and the way out, starts in lower case, and may go on with lines that start "note: ".
class Refusal : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Options that are wrong whatever the model.
class UsageError : public Refusal {
public:
  using Refusal::Refusal;
};

/// The caller asked to stop.
class Interrupted : public Refusal {
public:
  Interrupted() : Refusal("interrupted") {}
};

struct UnsupportedOp {
  /// As in "Svd", "head/svd" and "(8x8 float32) -> (8 float32)". `reason` may be empty.
  std::string kind, name, types, reason;
};

/// Ops that cannot be read, or that the target has no form for.
class UnsupportedOps : public Refusal {
public:
  UnsupportedOps(const std::string &text, std::vector<UnsupportedOp> ops,
                 std::vector<std::string> notes)
      : Refusal(text), ops(std::move(ops)), notes(std::move(notes)) {}

  std::vector<UnsupportedOp> ops;
  /// Ways out.
  std::vector<std::string> notes;
};

} // namespace lathe
