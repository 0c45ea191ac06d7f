// The bytes of one NumPy array, as in a .npy file or an entry of an .npz file.
#pragma once

#include "tensor/Tensor.h"

namespace lathe {

constexpr StringRef kNpyMagic = "\x93NUMPY";

/// The array in `npy`, a tensor of the file's bytes, whose elements it shares.
Tensor parseNpy(const Tensor &npy);

/// What stands before the row-major bytes of `tensor`.
std::string npyHeader(const Tensor &tensor);

} // namespace lathe
