#pragma once

#include "ir/Program.h"

namespace lathe::quant {

/// Calibration inputs. Files stay on disk until a sample of theirs is wanted.
class Samples {
public:
  Samples(StringRef path, std::vector<Port> ports);

  int64_t size() const { return ends.back(); }
  /// A tensor for each port. Refuses one that is not finite.
  Tensors at(int64_t index);
  /// At most `count` samples, evenly spaced.
  std::vector<Tensors> spread(int64_t count);

private:
  /// Makes `arrays` those of a file, each with a leading axis of samples.
  void load(size_t file);

  std::vector<Port> ports;
  std::vector<std::string> files;
  /// For each file, the number of samples in it and before it.
  Ints ends;
  std::optional<size_t> loaded;
  Tensors arrays;
};

} // namespace lathe::quant
