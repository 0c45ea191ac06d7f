// The float32 kernels that come from Eigen. Their last bits depend on the processor.
#pragma once

#include "tensor/kernels/Vectorized.h"

#include <cstdint>

namespace lathe {

struct TunedKernels {
  /// Rows of neighbouring elements, `stride` elements apart.
  struct Rows {
    float *data;
    int64_t count, length, stride;
  };
  using Product = void (*)(Rows out, Rows a, Rows b);
  using Function = void (*)(float *out, const float *x, int64_t count);

  /// These add a·b, or a·bᵀ, to `out`.
  Product addProduct, addProductWithTransposed;
  Function sigmoid, swish, gelu, geluTanh, softmax;
};

/// TunedKernels.cpp defines each, compiled for that level of processor.
extern const TunedKernels kBaseKernels, kWideKernels;

inline const TunedKernels &tunedKernels() {
#ifdef __x86_64__
  if (hasWideVectors())
    return kWideKernels;
#endif
  return kBaseKernels;
}

} // namespace lathe
