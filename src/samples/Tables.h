// Tables as a model's input.
#pragma once

#include "samples/Input.h"

namespace lathe::samples {

/// For each input, its samples in a CSV file, along a first axis. Each has the input's type, and
/// its shape without any batch. Of several inputs, each takes only the column that has its name.
Tensors readTable(StringRef bytes, ArrayRef<Input> inputs);

} // namespace lathe::samples
