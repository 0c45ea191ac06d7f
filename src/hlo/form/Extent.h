#pragma once

#include "support/Limits.h"
#include "support/Refusal.h"

namespace lathe::hlo {

/// How deep and how large an attribute or a type is as a tree. Whatever walks one pays for that,
/// and a few lines of a file that share their parts can make it huge.
struct Extent {
  /// A traceback is a chain of locations, and deeper than other syntax.
  static constexpr int64_t kDeepest = 8 * limits::kNesting;

  void include(const Extent &part) {
    depth = std::max(depth, part.depth + 1);
    size += part.size;
    LATHE_REQUIRE(depth <= kDeepest && size <= limits::kOperations,
                  "an attribute or a type is too complex");
  }

  int64_t depth = 1, size = 1;
};

} // namespace lathe::hlo
