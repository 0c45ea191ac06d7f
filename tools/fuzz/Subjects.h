// What can be fuzzed.
#pragma once

#include "support/LLVM.h"

#include <vector>

namespace lathe::fuzz {

/// The parts of one input, each of which becomes a file or an option.
using Parts = std::vector<std::string>;

struct Subject {
  StringRef name;
  size_t partCount;
  /// The parts that mutation may change.
  std::vector<size_t> changing;
  /// Gives the parts to the library, with `folder` for its files. It may throw a Refusal.
  void (*exercise)(const Parts &parts, const std::string &folder);
  /// Mends the checksums that mutation broke, as the maker of a hostile file would.
  void (*seal)(Parts &parts) = nullptr;
};

ArrayRef<Subject> subjects();

} // namespace lathe::fuzz
