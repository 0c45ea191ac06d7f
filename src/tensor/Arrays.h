// Tensors as the library's callers hold them.
#pragma once

#include "lathe/Array.h"
#include "tensor/Tensor.h"

namespace lathe {

/// Refuses an unknown type, and bytes that do not fill the shape.
Tensor toTensor(const Array &array);
Array toArray(StringRef name, const Tensor &tensor);

} // namespace lathe
