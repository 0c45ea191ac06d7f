// Tensors that are given to the library, or come from it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace lathe {

/// In a shape, a size that is known only at run time.
constexpr int64_t kUnknownSize = INT64_MIN;

struct Array {
  /// Empty for an input that goes by its position.
  std::string name;
  /// NumPy's name for the type, as in "float32".
  std::string dtype;
  std::vector<int64_t> shape;
  /// The elements, in row-major order.
  std::vector<std::byte> bytes;
};

} // namespace lathe
