#pragma once

#include "support/Limits.h"
#include "support/Refusal.h"

namespace lathe {

/// How deep an attribute or a type of MLIR is as a tree, and how many bytes spell that tree out.
/// Whatever walks one pays for that, and a few lines of a file that share their parts can make it
/// huge.
struct Extent {
  /// A traceback is a chain of locations, and deeper than other syntax.
  static constexpr int64_t kDeepest = 8 * limits::kNesting;
  /// How far sharing may take one beyond the size of its file.
  static constexpr int64_t kMostGrowth = 16 << 20;

  /// Adds a part that lies `levels` down.
  void include(const Extent &part, int64_t levels = 1) {
    depth = std::max(depth, part.depth + levels);
    size += part.size;
  }
  bool fitsFileOf(int64_t bytes) const { return depth <= kDeepest && size <= bytes + kMostGrowth; }

  int64_t depth = 1, size = 1;
};

} // namespace lathe
