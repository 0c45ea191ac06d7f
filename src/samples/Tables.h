// Tables as a model's input.
#pragma once

#include "samples/Input.h"

namespace lathe::samples {

/// The samples in a CSV file, along a first axis. Each has the type of `input`, and its shape
/// without any batch. With `isShared`, the input takes only the column that has its name.
Tensor readTable(StringRef bytes, const Input &input, bool isShared);

} // namespace lathe::samples
