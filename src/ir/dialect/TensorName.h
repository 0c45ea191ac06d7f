#pragma once

#include "support/LLVM.h"

namespace lathe {

/// TensorFlow calls a node's first result both "name" and "name:0".
inline bool isSameTensorName(StringRef a, StringRef b) {
  a.consume_back(":0");
  b.consume_back(":0");
  return a == b;
}

} // namespace lathe
