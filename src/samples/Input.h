// A model's inputs, as files are fitted to them.
#pragma once

#include "ir/dialect/Program.h"

namespace lathe::samples {

struct Input : Port {
  /// For a quantized input: its scale and its zero point.
  std::optional<std::pair<double, double>> grid;

  /// As in "the input 'x' is 1x4 float32".
  std::string text() const;
  /// Real `values` as this input holds them. Refuses those that integers cannot hold.
  Tensor holding(const Tensor &values) const;
};

struct Signature {
  std::string key;
  std::vector<Input> inputs;
};

Signature signatureOf(Function function);

/// Without the ":0" that a name may or may not be given with.
StringRef bareName(StringRef name);

} // namespace lathe::samples
