#pragma once

#include "tflite/read/Node.h"

namespace lathe::tflite::reading {

/// The numbers and flags in the FlexBuffers map of a custom operator.
class CustomOptions {
public:
  explicit CustomOptions(const Node &node);

  /// Without a fallback, these refuse an option that is missing.
  double real(StringRef name, std::optional<double> fallback = {}) const;
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;

private:
  struct Number {
    double real;
    int64_t integer;
  };
  const Number *find(StringRef name, bool isOptional) const;

  llvm::StringMap<Number> numbers;
};

} // namespace lathe::tflite::reading
