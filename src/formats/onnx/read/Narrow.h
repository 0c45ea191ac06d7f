// The types of under 16 bits that have no DType. Their values are held in int8, uint8 or float32.
#pragma once

#include "ir/build/Build.h"
#include "llvm/ADT/APFloat.h"

namespace lathe::onnx {

struct Narrow {
  /// Null for any other type.
  static const Narrow *of(int64_t dataType);

  /// The values of `shape` that are packed into `bytes`, from the lowest bit on.
  Tensor unpack(const Tensor &bytes, IntsRef shape) const;
  /// As Cast does. A float past the greatest becomes that if `saturates`.
  Val round(Val x, bool saturates) const;
  /// The least and the greatest of an integer type.
  std::pair<int64_t, int64_t> levels() const;

  int64_t dataType, bits;
  DType holder;
  const llvm::fltSemantics &(*semantics)() = nullptr;
};

} // namespace lathe::onnx
