// Weights that are stored packed or sparse. They are expanded only when their bytes are wanted.
#pragma once

#include "formats/tflite/schema/Schema.h"
#include "formats/tflite/schema/Sparsity.h"
#include "tensor/Tensor.h"

namespace lathe::tflite::reading {

/// All the integers in a vector of bytes.
Tensor unpack(const Tensor &bytes, Packing packing);

/// Refuses a damaged one.
SparseLayout layoutOf(const schema::SparsityParameters &sparsity);

/// The tensor of `shape` that has `values` at the places that `sparsity` lists, and zeros
/// elsewhere. `sparsity` lies in `file`, and `shape` has elements.
Tensor densify(const Tensor &values, IntsRef shape, const schema::SparsityParameters &sparsity,
               const FileRef &file);

} // namespace lathe::tflite::reading
