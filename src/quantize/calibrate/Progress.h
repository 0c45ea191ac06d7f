#pragma once

#include "support/LLVM.h"

namespace lathe::quant {

/// A long task, which the caller of the library may follow. It is over when this object is gone.
class Progress {
public:
  /// `total` may be an upper bound.
  Progress(StringRef task, int64_t total) : task(task), total(total) { advance(0); }
  Progress(const Progress &) = delete;
  ~Progress() { advance(total); }

  void advance(int64_t steps = 1);

private:
  StringRef task;
  int64_t total, done = 0;
};

} // namespace lathe::quant
