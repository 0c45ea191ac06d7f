// NumPy's .npy and .npz files.
#pragma once

#include "tensor/Tensor.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe {

/// By its contents, whatever its name.
bool isNpy(StringRef path);
Tensor readNpy(StringRef path);

/// The arrays in the file's order. Stored arrays are mapped, and compressed ones inflated, into a
/// temporary file if they are large. One that is not wanted has a null tensor.
std::vector<NamedTensor> readNpz(StringRef path, function_ref<bool(StringRef)> isWanted = nullptr);

/// NumPy has no bfloat16, so such arrays are written as float32.
void writeNpz(ArrayRef<NamedTensor> arrays, llvm::raw_pwrite_stream &out);

} // namespace lathe
