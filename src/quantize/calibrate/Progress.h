#pragma once

#include "support/LLVM.h"

#include <chrono>

namespace lathe::quant {

/// A bar on the standard error, if that is a terminal. It is gone when this object is.
class Progress {
public:
  /// `total` may be an upper bound.
  Progress(StringRef task, int64_t total);
  Progress(const Progress &) = delete;
  ~Progress();

  void advance(int64_t steps = 1);

private:
  void draw();

  StringRef task;
  int64_t total, done = 0;
  size_t drawnWidth = 0;
  std::chrono::steady_clock::time_point drawnAt;
};

} // namespace lathe::quant
