#pragma once

#include "support/LLVM.h"

namespace lathe {

/// TensorFlow calls a node's first result both "name" and "name:0".
inline StringRef bareTensorName(StringRef name) {
  name.consume_back(":0");
  return name;
}
inline bool isSameTensorName(StringRef a, StringRef b) {
  return bareTensorName(a) == bareTensorName(b);
}

/// Whether `name` is a leaf of the tree `root`, as params['w'] and state.mu are.
inline bool isLeafOf(StringRef root, StringRef name) {
  return name.consume_front(root) && (name.starts_with("[") || name.starts_with("."));
}

} // namespace lathe
