#pragma once

#include "ir/dialect/Program.h"

namespace lathe::hlo {

/// How many ops functions have once their calls are inlined.
class InlinedSizes {
public:
  /// Refuses calls that recur or multiply, before any time is spent on them.
  void check(Function root, const llvm::StringMap<Function> &functions);

private:
  llvm::DenseMap<Function, int64_t> sizes;
};

} // namespace lathe::hlo
