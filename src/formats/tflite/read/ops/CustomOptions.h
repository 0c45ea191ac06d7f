#pragma once

#include "formats/tflite/read/Node.h"

namespace flexbuffers {
class Reference;
} // namespace flexbuffers

namespace lathe::tflite::reading {

/// The numbers and flags in the FlexBuffers map of a custom operator.
class CustomOptions {
public:
  explicit CustomOptions(const Node &node);

  /// Without a fallback, these refuse an option that is missing.
  double real(StringRef name, std::optional<double> fallback = {}) const;
  /// It must fit in 32 bits.
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;
  /// Any 64 bits, or 0 if it is missing.
  int64_t seed(StringRef name) const;

private:
  flexbuffers::Reference find(StringRef name) const;

  std::vector<uint8_t> bytes;
};

/// The results of a composite op that stands for a custom operator. They are those of its
/// decomposition unless custom ops are allowed.
Vals keepIfAllowed(const Node &node, Vals results);

} // namespace lathe::tflite::reading
