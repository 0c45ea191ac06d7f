// The innermost float32 kernels. Their last bits depend on the processor.
#pragma once

#include "tensor/kernels/Vectorized.h"

#include <cstdint>

namespace lathe {

struct TunedKernels {
  /// A tile of a product fills the registers.
  static constexpr int64_t kTileRows = 6, kTileColumns = 16;

  /// Neighbouring elements, from `offset` elements behind the start of a row.
  struct Run {
    int64_t offset, size;
  };
  /// Rows of neighbouring elements, `stride` elements apart.
  struct Rows {
    float *data;
    int64_t count, length, stride;
  };
  /// The rows of a left factor. Each begins at `data + starts[i]`, and is made of the runs.
  struct Patches {
    const float *data;
    const int64_t *starts;
    const Run *runs;
    int64_t runCount;
  };
  /// Tap t of place i begins at `starts[t] + i * step`.
  struct Taps {
    const float *const *starts;
    int64_t count, step;
  };
  using Function = void (*)(float *out, const float *x, int64_t count);

  /// out = before + a·b. `b` is a panel for each tile's columns, with its rows side by side, and
  /// `depth` rows from one to the next. `before` is `out`, or one row with a stride of 0.
  void (*multiplyPanels)(Rows out, Rows before, Patches a, const float *b, int64_t depth);
  /// These add a·b, or a·bᵀ, to `out`. For one row, panels would cost more than they save.
  void (*addRowProduct)(float *out, const float *a, Rows b);
  void (*addRowProductWithTransposed)(float *out, const float *a, Rows b);
  /// out[i][c] = bias[c] + the sum of a[i][tap][c] * filter[tap][c].
  void (*multiplyChannels)(Rows out, const float *bias, Taps a, const float *filter);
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
