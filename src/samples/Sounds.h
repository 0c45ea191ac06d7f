// Sounds as a model's input.
#pragma once

#include "samples/Input.h"

namespace lathe::samples {

/// The clips that a WAV file gives at `rate`, along a first axis. Each has the type of `input`,
/// and its shape without any batch. The last is filled up with silence.
Tensor readSound(StringRef bytes, const Input &input, std::optional<int64_t> rate);

} // namespace lathe::samples
