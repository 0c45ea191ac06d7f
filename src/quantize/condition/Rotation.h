// A large value that is in another channel for each token escapes any gain. An orthogonal mix of
// the channels spreads it over its neighbours, and the weights that are mixed alike undo that.
#pragma once

#include "ir/build/Val.h"
#include "quantize/Options.h"

namespace lathe::quant {

/// Channels are mixed in groups of so many. The matrix is then too small to be quantized itself.
constexpr int64_t kRotatedGroup = 32;

/// Whether the last axis of a layer's input divides into groups, and has enough of them to matter.
inline bool mayRotate(int64_t channels) {
  return channels >= 4 * kRotatedGroup && channels % kRotatedGroup == 0;
}

/// Whether the mix lessens the error in `mode` by enough for the time that it takes. `inputs` and
/// `weights` are some rows of each, as they would be rounded, and the layers have `outputs` rows.
bool rotationPays(const Tensor &inputs, const Tensor &weights, int64_t outputs, Mode mode);

/// Each mixes the last axis. The tensor is a recipe.
Tensor rotated(const Tensor &x);
Val rotated(Val x, int64_t channels);

} // namespace lathe::quant
