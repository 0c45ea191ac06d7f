#pragma once

#include "ir/build/Build.h"

namespace lathe::onnx {

struct Narrow;

/// Each change to a sequence copies it.
constexpr int64_t kLongestSequence = 4096;

/// What a name in a graph holds: a tensor, a sequence of them, or nothing.
struct Item {
  Item() = default;
  Item(Val tensor, const Narrow *narrow = nullptr) : tensor(tensor), narrow(narrow) {}
  static Item sequenceOf(Vals tensors) {
    Item item;
    item.sequence = std::move(tensors);
    return item;
  }
  explicit operator bool() const { return tensor || sequence; }

  Val tensor;
  /// The type that `tensor` stands for, if it has no DType.
  const Narrow *narrow = nullptr;
  std::optional<Vals> sequence;
  /// For levels with one scale, the numbers that they stand for.
  Val real, scale, zeroPoint;
};

using Items = SmallVector<Item, 2>;

} // namespace lathe::onnx
