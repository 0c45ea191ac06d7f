// WAV files.
#pragma once

#include "tensor/Tensor.h"

namespace lathe::samples {

struct Sound {
  /// Frames x channels of float32, where integers span -1 to 1.
  Tensor frames;
  /// Frames a second.
  int64_t rate;
};

bool isWav(StringRef bytes);
/// Its refusals do not name the file.
Sound decodeWav(StringRef bytes);

} // namespace lathe::samples
